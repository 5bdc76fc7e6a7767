"""Text to text."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from typing import Literal, Unpack

from hekla._devices import Device
from hekla._generator import GenerationOptions, Generator
from hekla._hub import locate
from hekla._text_stream import TextStream
from hekla._vocabulary import Message, Vocabulary


class Answer(Iterator[str]):
    """Pieces of text as they are generated, each of whole characters. To cancel it, stop iterating."""

    def __init__(self, tokens: Iterator[int], stream: TextStream, prompt_tokens: int) -> None:
        self._tokens, self._stream = tokens, stream
        self.prompt_tokens = prompt_tokens

    def __next__(self) -> str:
        while not self._stream.finish:
            token = next(self._tokens, None)
            if piece := self._stream.close() if token is None else self._stream.push(token):
                return piece
        # Dropping the tokens' iterator ends the generation.
        self._tokens = iter(())
        raise StopIteration

    @property
    def tokens(self) -> int:
        """How many have been generated so far."""
        return self._stream.tokens

    @property
    def finish(self) -> str | None:
        """Once it has ended: "stop" at an end token or a stop string, and otherwise "length"."""
        return self._stream.finish


class LanguageModel:
    """A `Generator` with the model's own tokenizer and chat template, for one answer at a time.

    `model` is a GGUF file, a model's folder, or a name on the Hugging Face hub: `owner/name` or `owner/name/file.gguf`.
    The other arguments are those of `Generator`.
    """

    def __init__(
        self,
        model: str | PathLike[str],
        *,
        device: Device | int | str | None = None,
        precision: Literal["model", "fp32", "fp16"] = "fp16",
        context_length: int | None = None,
        batch_sequences: int = 16,
        progress: Callable[[str, int, int], object] | None = None,
    ) -> None:
        self.path = locate(model)
        self.generator = Generator(
            self.path,
            device=device,
            precision=precision,
            context_length=context_length,
            batch_sequences=batch_sequences,
            progress=progress,
        )
        self.vocabulary = Vocabulary.of_model(self.path)

    def chat(
        self, messages: Iterable[Message], *, stop: str | Sequence[str] = (), **options: Unpack[GenerationOptions]
    ) -> Answer:
        """The assistant's next message. What the latest call has computed of the conversation is not computed again."""
        prompt = self.vocabulary.encode_chat(messages)
        stream = self.text_stream(stop, (), options)
        return Answer(self.generator.generate(prompt, **options), stream, len(prompt))

    def complete(self, text: str, *, stop: str | Sequence[str] = (), **options: Unpack[GenerationOptions]) -> Answer:
        """What follows a text."""
        prompt = self.vocabulary.encode(text)
        stream = self.text_stream(stop, prompt, options)
        return Answer(self.generator.generate(prompt, **options), stream, len(prompt))

    def text_stream(self, stop: str | Sequence[str], before: Sequence[int], options: GenerationOptions) -> TextStream:
        """For tokens that the caller takes from the generator, which continue the text `before`."""
        ends = self.generator.end_tokens if options.get("stops_at_end_tokens", True) else ()
        return TextStream(self.vocabulary.decode, ends, [stop] if isinstance(stop, str) else stop, before)
