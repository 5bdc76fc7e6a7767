"""Checks and times a peer. These functions run in the peer's own process, which keeps what they have loaded."""

import importlib
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from benchmark.samples import Sample
from benchmark.worker import MeasurementError, describe
from benchmark.workloads import Cell, Record

# Each has `settings(task)`, which returns `Settings`.
MODULES = {
    "cuda": "benchmark.cuda_graph",
    "compile": "benchmark.cuda_graph",
    "ncnn": "benchmark.ncnn_vulkan",
    "webgpu": "benchmark.webgpu",
}
# Looser than Hekla's own: peers sum in fp16, and are only to be shown to compute the same network.
TOLERANCES = {"fp32": 1e-3, "fp16": 5e-2}
TRIAL_SECONDS = 0.1
TIMED_SECONDS = 0.5
LEAST_RUNS = 5


@dataclass(frozen=True)
class Task:
    cell: Cell
    sample: Sample
    device: str
    """The name of Hekla's device."""
    log: Path
    """Where the process's output goes."""


@dataclass(frozen=True)
class Loaded:
    run: Callable[[], Any]
    """From inputs in host memory to outputs in host memory."""
    facts: Record
    read: Callable[[Any], Sequence[NDArray[Any]]] = list
    """Makes arrays of what `run` returns, which is not timed."""


# The ways to run a model that are worth a trial, by their descriptions.
Settings = dict[str, Callable[[], Loaded]]


def time_runs(run: Callable[[], object], seconds: float, least_runs: int) -> list[float]:
    milliseconds: list[float] = []
    end = time.perf_counter() + seconds
    while (start := time.perf_counter()) < end or len(milliseconds) < least_runs:
        run()
        milliseconds.append(1000 * (time.perf_counter() - start))
    return milliseconds


@cache
def right_settings(task: Task) -> tuple[dict[str, Loaded], dict[str, str]]:
    """The settings that give the right outputs, and why each of the others does not."""
    right, refused = {}, {}
    for name, load in importlib.import_module(MODULES[task.cell.engine]).settings(task).items():
        try:
            loaded = load()
            # An engine that records its work replays it only from the second or third run on.
            results = [loaded.run() for _ in range(3)]
            error = task.sample.check(loaded.read(results[-1]), task.cell.batch, TOLERANCES[task.cell.precision])
            right[name] = Loaded(loaded.run, loaded.facts | {"settings": name, "error": error})
        except Exception as failure:
            refused[name] = describe(failure)
    if not right:
        raise MeasurementError("; ".join(dict.fromkeys(refused.values())))
    return right, refused


@cache
def best_settings(task: Task) -> Loaded:
    right, refused = right_settings(task)
    seconds = TRIAL_SECONDS if len(right) > 1 else 0
    trials = {name: float(np.median(time_runs(loaded.run, seconds, 2))) for name, loaded in right.items()}
    best = right[min(trials, key=trials.__getitem__)]
    return Loaded(best.run, best.facts | {"trials_ms": trials, "refused_settings": refused})


def check(task: Task) -> None:
    right_settings(task)


def measure(task: Task, warmup_seconds: float) -> Record:
    """Has the keys of `hekla bench --json` for the same things."""
    best = best_settings(task)
    time_runs(best.run, warmup_seconds, 1)
    milliseconds = time_runs(best.run, TIMED_SECONDS, LEAST_RUNS)
    p99 = np.percentile(milliseconds, 99, method="inverted_cdf")
    return best.facts | {"runs": len(milliseconds), "median_ms": float(np.median(milliseconds)), "p99_ms": float(p99)}


def call(module: str, function: str, *arguments: Any) -> Any:
    """Lets a process that lacks a peer's packages name a function that needs them."""
    return getattr(importlib.import_module(module), function)(*arguments)
