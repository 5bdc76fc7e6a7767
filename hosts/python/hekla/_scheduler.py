"""Lets a server's requests share one generator."""

import asyncio
import contextlib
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
    dropped: bool = False
    # Text, and at the end None or an error.
    events: asyncio.Queue[str | Exception | None] = field(default_factory=asyncio.Queue)

    async def pieces(self) -> AsyncIterator[str]:
        while (event := await self.events.get()) is not None:
            if isinstance(event, Exception):
                raise event
            yield event


class Scheduler:
    """Continuous batching. Only a step runs outside the event loop, and nothing else uses the generator meanwhile."""

    def __init__(self, generator: Generator, batch: int) -> None:
        self._generator, self._batch = generator, batch
        self._waiting: deque[Job] = deque()
        self._running: dict[int, Job] = {}
        # Sequences that have ended, oldest first, whose prefixes a later prompt may reuse.
        self._finished: deque[int] = deque()
        self._has_work = asyncio.Event()

    def submit(self, job: Job) -> None:
        self._waiting.append(job)
        self._has_work.set()

    def drop(self, job: Job) -> None:
        """Frees its sequence before the next step, unless it has ended."""
        job.dropped = True
        job.events.put_nowait(None)
        if job in self._waiting:
            self._waiting.remove(job)

    async def run(self) -> None:
        while await self._has_work.wait():
            try:
                await self._advance()
            except Exception as error:
                self._give_up(error)
            if not self._running and not self._waiting:
                self._has_work.clear()

    async def _advance(self) -> None:
        for sequence in [sequence for sequence, job in self._running.items() if job.dropped]:
            del self._running[sequence]
            self._generator.remove_sequence(sequence)
        while self._waiting and len(self._running) < self._batch:
            self._start(self._waiting.popleft())
        self._forget_finished(self._batch)
        if self._running:
            for generated in await self._step():
                self._deliver(generated)

    def _forget_finished(self, kept: int) -> None:
        while len(self._finished) > kept:
            self._generator.remove_sequence(self._finished.popleft())

    async def _step(self) -> list[GeneratedToken]:
        """A sequence without memory, or whose logits are no numbers, ends only its own job."""
        try:
            return await asyncio.to_thread(self._generator.step)
        except Error as error:
            stopped = [sequence for sequence in self._running if not self._generator.is_running(sequence)]
            if not stopped:
                raise
            for sequence in stopped:
                self._running.pop(sequence).events.put_nowait(error)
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
            job.events.put_nowait(RefusedError(str(error)) if type(error) is Error else error)
            self._generator.remove_sequence(sequence)
        else:
            self._running[sequence] = job

    def _deliver(self, generated: GeneratedToken) -> None:
        # A step may give a sequence several tokens, of which an earlier one has ended it.
        if (job := self._running.get(generated.sequence)) is None:
            return
        text = job.stream.push(generated.token)
        job.events.put_nowait(text + job.stream.close() if generated.finish else text)
        if job.stream.finish:
            job.events.put_nowait(None)
            del self._running[generated.sequence]
            self._finished.append(generated.sequence)
            self._generator.stop(generated.sequence)

    def _give_up(self, error: Exception) -> None:
        """Ends the running jobs and frees all memory, so that later ones may fare better."""
        for job in self._running.values():
            job.events.put_nowait(error)
        sequences = [*self._running, *self._finished]
        self._running.clear()
        self._finished.clear()
        for sequence in sequences:
            # A lost device refuses this too, and then each later job gets that error.
            with contextlib.suppress(Error):
                self._generator.remove_sequence(sequence)
