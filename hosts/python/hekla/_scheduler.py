"""Lets a server's requests share one generator."""

import asyncio
import contextlib
import threading
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from hekla._errors import Error, OutOfMemoryError
from hekla._generator import GeneratedToken, GenerationOptions, Generator
from hekla._text_stream import TextStream


class RefusedError(Error):
    """The generator will not start a job, because of its prompt or its options."""


@dataclass(eq=False)
class Job:
    prompt: list[int]
    options: GenerationOptions
    stream: TextStream
    reused_tokens: int = 0
    finished: bool = False
    """Set once all its text is out, which a stop string may bring about before its sequence ends."""
    dropped: bool = False
    # Text, and at the end None or an error.
    events: asyncio.Queue[str | Exception | None] = field(default_factory=asyncio.Queue)

    async def pieces(self) -> AsyncIterator[str]:
        while (event := await self.events.get()) is not None:
            if isinstance(event, Exception):
                raise event
            yield event

    def deliver(self, generated: GeneratedToken) -> None:
        # The generator runs ahead, and may have gone on past the end.
        if self.finished or self.dropped:
            return
        try:
            text = self.stream.push(generated.token)
            self.events.put_nowait(text + self.stream.close() if generated.finish else text)
        except Exception as error:
            self.dropped = True
            self.events.put_nowait(error)
        if self.stream.finish:
            self.finished = True
            self.events.put_nowait(None)


def deliver_all(tokens: list[tuple[Job, GeneratedToken]]) -> None:
    for job, generated in tokens:
        job.deliver(generated)


class Scheduler:
    """Continuous batching. One thread has the generator, and takes step after step while the event loop makes text."""

    _loop: asyncio.AbstractEventLoop

    def __init__(self, generator: Generator, batch: int) -> None:
        self._generator, self._batch = generator, batch
        self._changed = threading.Condition()
        self._waiting: deque[Job] = deque()
        self._is_closed = False
        # Only the generator's thread sees these two.
        self._running: dict[int, Job] = {}
        # Sequences that have ended, oldest first, whose prefixes a later prompt may reuse.
        self._finished: deque[int] = deque()

    def submit(self, job: Job) -> None:
        with self._changed:
            self._waiting.append(job)
            self._changed.notify()

    def drop(self, job: Job) -> None:
        """Frees its sequence before the next step, unless it has ended."""
        job.dropped = True
        job.events.put_nowait(None)
        with self._changed:
            if job in self._waiting:
                self._waiting.remove(job)

    async def run(self) -> None:
        self._loop = asyncio.get_running_loop()
        try:
            await asyncio.to_thread(self._work)
        finally:
            with self._changed:
                self._is_closed = True
                self._changed.notify()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._is_closed or self._waiting or self._running)
                if self._is_closed:
                    return
            try:
                self._advance()
            except Exception as error:
                self._give_up(error)

    def _advance(self) -> None:
        for sequence, job in list(self._running.items()):
            if job.finished:
                self._finish(sequence)
            elif job.dropped:
                del self._running[sequence]
                self._generator.remove_sequence(sequence)
        while len(self._running) < self._batch and (waiting := self._next_waiting()):
            self._start(waiting)
        self._forget_finished(self._batch)
        made = self._step() if self._running else []
        tokens = [(self._running[one.sequence], one) for one in made if one.sequence in self._running]
        self._loop.call_soon_threadsafe(deliver_all, tokens)
        for _, generated in tokens:
            if generated.finish:
                self._finish(generated.sequence)

    def _next_waiting(self) -> Job | None:
        with self._changed:
            return self._waiting.popleft() if self._waiting else None

    def _fail(self, job: Job, error: Exception) -> None:
        self._loop.call_soon_threadsafe(job.events.put_nowait, error)

    def _finish(self, sequence: int) -> None:
        del self._running[sequence]
        self._finished.append(sequence)
        self._generator.stop(sequence)

    def _forget_finished(self, kept: int) -> None:
        while len(self._finished) > kept:
            self._generator.remove_sequence(self._finished.popleft())

    def _step(self) -> list[GeneratedToken]:
        """A sequence without memory, or whose logits are no numbers, ends only its own job."""
        try:
            return self._generator.step()
        except Error as error:
            stopped = [sequence for sequence in self._running if not self._generator.is_running(sequence)]
            if not stopped:
                raise
            for sequence in stopped:
                self._fail(self._running.pop(sequence), error)
                self._generator.remove_sequence(sequence)
            self._forget_finished(0)
            return []

    def _start(self, job: Job) -> None:
        sequence = self._generator.add_sequence()
        try:
            try:
                job.reused_tokens = self._generator.start(sequence, job.prompt, **job.options)
            except OutOfMemoryError:
                self._forget_finished(0)
                job.reused_tokens = self._generator.start(sequence, job.prompt, **job.options)
        except Exception as error:
            self._fail(job, RefusedError(str(error)) if type(error) is Error else error)
            self._generator.remove_sequence(sequence)
        else:
            self._running[sequence] = job

    def _give_up(self, error: Exception) -> None:
        """Ends the running jobs and frees all memory, so that later ones may fare better."""
        for job in self._running.values():
            self._fail(job, error)
        sequences = [*self._running, *self._finished]
        self._running.clear()
        self._finished.clear()
        for sequence in sequences:
            # A lost device refuses this too, and then each later job gets that error.
            with contextlib.suppress(Error):
                self._generator.remove_sequence(sequence)
