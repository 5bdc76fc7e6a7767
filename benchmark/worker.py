"""Runs work in other processes under a time limit, so that a crash or a hang costs one figure."""

import multiprocessing
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any, TypeVar, cast

Result = TypeVar("Result")
REASON_LENGTH = 400
# Processes that run side by side must not each start a thread for every core.
FEW_THREADS = {"OMP_NUM_THREADS": "4"}


class MeasurementError(Exception):
    """There is no figure, for the reason in the message."""


def describe(error: Exception) -> str:
    text = str(error) if isinstance(error, MeasurementError) else f"{type(error).__name__}: {error}"
    return " ".join(text.split())[: 2 * REASON_LENGTH]


def last_words(output: str) -> str:
    return " ".join(" ".join(output.strip().splitlines()[-2:]).split())[-REASON_LENGTH:]


def run_program(
    command: Sequence[str | Path],
    time_limit: float,
    environment: Mapping[str, str] | None = None,
    folder: Path | None = None,
) -> str:
    """Returns what the program prints."""
    name = Path(command[0]).name
    try:
        result = subprocess.run(
            command,
            capture_output=True,
            errors="replace",
            timeout=time_limit,
            env={**os.environ, **(environment or {})},
            cwd=folder,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise MeasurementError(f"{name} took more than {time_limit:g} s") from None
    except OSError as error:
        raise MeasurementError(f"{name} cannot be started: {error.strerror}") from None
    if result.returncode != 0:
        raise MeasurementError(f"{name} ended with status {result.returncode}: {last_words(result.stderr)}")
    return result.stdout


def serve(connection: Connection, log: Path, environment: Mapping[str, str]) -> None:
    os.environ.update(environment)
    with log.open("wb") as file:
        os.dup2(file.fileno(), 1)
        os.dup2(file.fileno(), 2)
    while True:
        try:
            function, arguments = connection.recv()
        except EOFError:
            return
        try:
            connection.send((function(*arguments), None))
        except Exception as error:
            connection.send((None, describe(error)))


class Worker:
    """A process that keeps its state from call to call. It starts on the first call, and again after it has ended."""

    def __init__(
        self, log: Path, time_limit: float, environment: Mapping[str, str] | None = None, *, forked: bool = False
    ) -> None:
        """`forked` spares it the imports in `benchmark.preloaded`."""
        self.log, self.time_limit, self.environment, self.forked = log, time_limit, environment or {}, forked
        self._running: tuple[BaseProcess, Connection] | None = None

    def call(self, function: Callable[..., Result], *arguments: Any) -> Result:
        process, connection = self._running or self._start()
        try:
            connection.send((function, arguments))
            if not connection.poll(self.time_limit):
                self.close()
                raise MeasurementError(f"no answer within {self.time_limit:g} s")
            result, failure = connection.recv()
        except (EOFError, ConnectionError):
            process.join(1)
            self.close()
            output = last_words(self.log.read_text(errors="replace")) if self.log.exists() else ""
            raise MeasurementError(f"the process ended with status {process.exitcode}: {output}") from None
        if failure is not None:
            raise MeasurementError(failure)
        return cast(Result, result)

    def close(self) -> None:
        """Returns once the process is gone, and its hold on the device with it."""
        if self._running is not None:
            process, connection = self._running
            self._running = None
            process.kill()
            process.join(self.time_limit)
            connection.close()

    def _start(self) -> tuple[BaseProcess, Connection]:
        # Drivers do not survive a fork, so none is made of this process.
        multiprocessing.set_forkserver_preload(["benchmark.preloaded"])
        context = multiprocessing.get_context("forkserver") if self.forked else multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=serve, args=(theirs, self.log, self.environment), daemon=True)
        process.start()
        theirs.close()
        self._running = process, ours
        return self._running


def close_all(workers: Sequence[Worker]) -> None:
    """At once, since a driver takes most of a second to let a process go."""
    with ThreadPoolExecutor(max(len(workers), 1)) as pool:
        list(pool.map(Worker.close, workers))
