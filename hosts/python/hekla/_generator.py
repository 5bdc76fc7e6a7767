"""Tokens to tokens."""

import operator
import threading
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from typing import Literal, NamedTuple, SupportsIndex, TypedDict, Unpack

import numpy as np
from numpy.typing import NDArray

from hekla import _native
from hekla._choices import choose
from hekla._devices import Device, forgets_lost_devices, shared_device
from hekla._errors import Error

FINISHES = (None, "end_token", "max_tokens", "context_length")
LARGEST_TOKEN = 2**31 - 1


class GenerationOptions(TypedDict, total=False):
    """How a prompt is continued. Logits pass the penalty, the temperature, top-k, top-p and min-p, in that order."""

    max_tokens: int | None
    temperature: float
    """The default, 0, takes the likeliest token."""
    top_k: int
    top_p: float
    min_p: float
    repetition_penalty: float
    seed: int | None
    stops_at_end_tokens: bool
    returns_logits: bool


class GeneratedToken(NamedTuple):
    sequence: int
    token: int
    finish: str | None
    """With its last token, why a generation has ended: "end_token", "max_tokens" or "context_length"."""
    logits: NDArray[np.float32] | None


class GeneratorStatistics(NamedTuple):
    """What the latest step took, the device memory, and two counts since the generator began."""

    dispatches: int
    submits: int
    device_seconds: float | None
    weight_bytes: int
    cache_bytes: int
    activation_bytes: int
    plans: int
    computed_tokens: int


def token_list(tokens: Iterable[SupportsIndex]) -> list[int]:
    numbers = [operator.index(token) for token in tokens]
    for token in numbers:
        if abs(token) > LARGEST_TOKEN:
            raise Error(f"the token {token} is outside the vocabulary")
    return numbers


def in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


class Generator:
    """Any number of sequences on one copy of a decoder. Calls from several threads take turns.

    `model` is a model's file or its folder. `context_length` and `end_tokens` are by default the model's own. A run
    takes up to `chunk_tokens` of one prompt, or decodes up to `batch_sequences`. `progress(task, done, total)` is told
    how far long work has come, from any thread.
    """

    @forgets_lost_devices
    def __init__(
        self,
        model: str | PathLike[str],
        *,
        device: Device | int | str | None = None,
        precision: Literal["model", "fp32", "fp16"] = "fp16",
        storage: Literal["buffer", "image"] = "buffer",
        context_length: int | None = None,
        end_tokens: Iterable[SupportsIndex] | None = None,
        chunk_tokens: int = 512,
        batch_sequences: int = 16,
        progress: Callable[[str, int, int], object] | None = None,
    ) -> None:
        options = choose(_native.Precision, precision), choose(_native.Storage, storage)
        ends = None if end_tokens is None else token_list(end_tokens)
        loaded = _native.load_decoder(model)
        self.device = device if isinstance(device, Device) else shared_device(device)
        # The native part only borrows it.
        self._progress = progress
        self._native = _native.Generator(
            loaded, self.device._native, *options, context_length, ends, chunk_tokens, batch_sequences, progress
        )
        self.context_length = self._native.context_length
        self.end_tokens = self._native.end_tokens
        self._own = self.add_sequence()
        self._latest = object()

    def generate(self, prompt: Iterable[SupportsIndex], **options: Unpack[GenerationOptions]) -> Iterator[int]:
        """Yields the new tokens as they come, an end token too. The next call ends this one, and reuses its cache.

        Raises while other sequences are running. To cancel it, stop iterating.
        """
        tokens = token_list(prompt)
        self.stop(self._own)
        self._latest = object()
        if self.is_running():
            raise Error("other sequences are running, whose tokens only `step` returns")
        self.start(self._own, tokens, **options)
        return self._stream(self._latest)

    def _stream(self, call: object) -> Iterator[int]:
        try:
            while call is self._latest and self.is_running():
                for generated in self.step():
                    if generated.sequence != self._own:
                        raise Error("another sequence was started during `generate`; use `step` for several")
                    yield generated.token
        finally:
            if call is self._latest:
                self.stop(self._own)

    @forgets_lost_devices
    def logits(self, tokens: Iterable[SupportsIndex]) -> NDArray[np.float32]:
        """The logits after each of the tokens: [token, vocabulary]."""
        return self._native.logits(token_list(tokens), in_main_thread())

    def add_sequence(self) -> int:
        """An empty sequence, which takes no memory yet."""
        return self._native.add_sequence()

    @forgets_lost_devices
    def remove_sequence(self, sequence: int) -> None:
        """Frees its cache."""
        self._native.remove_sequence(sequence)

    @forgets_lost_devices
    def start(self, sequence: int, prompt: Iterable[SupportsIndex], **options: Unpack[GenerationOptions]) -> int:
        """Makes `prompt` the whole of a sequence, which then runs.

        The longest prefix that this or any other sequence has in its cache is not computed again. Returns its length.
        """
        for name in options.keys() - GenerationOptions.__optional_keys__:
            raise TypeError(f"there is no option {name!r}")
        if (seed := options.get("seed")) is not None:
            options["seed"] = operator.index(seed) % 2**64
        return self._native.start(sequence, token_list(prompt), **options)

    def stop(self, sequence: int) -> None:
        """Ends its generation, and keeps its cache."""
        self._native.stop(sequence)

    def tokens(self, sequence: int) -> list[int]:
        """Its prompt, and the tokens since."""
        return self._native.tokens(sequence)

    def is_running(self, sequence: int | None = None) -> bool:
        """Whether this sequence is, or else any. After a step that has raised, that tells which it has stopped."""
        return self._native.is_running(sequence)

    @forgets_lost_devices
    def step(self) -> list[GeneratedToken]:
        """Computes one chunk of the oldest unfinished prompt, and a token for each sequence that is past its prompt.

        Other threads go on meanwhile. A step that raises loses no token: the next returns them.
        """
        made = self._native.step(in_main_thread())
        return [GeneratedToken(sequence, token, FINISHES[finish], logits) for sequence, token, finish, logits in made]

    def cancel(self) -> None:
        """Makes a step that another thread has begun raise `CancelledError` in place of its next submission."""
        self._native.cancel()

    @forgets_lost_devices
    def statistics(self) -> GeneratorStatistics:
        return GeneratorStatistics(*self._native.statistics())
