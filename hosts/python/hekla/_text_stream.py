"""From generated tokens to pieces of text."""

from collections.abc import Callable, Collection, Sequence

from hekla._errors import Error

BROKEN_CHARACTER = "\ufffd"
# A token's text depends on those just before it: on whether it is the first, and on the rest of its character.
CONTEXT_TOKENS = 8


class TextStream:
    """Holds back what may yet become a whole character, or a stop string."""

    def __init__(
        self,
        decode: Callable[[Sequence[int]], str],
        end_tokens: Collection[int] = (),
        stop: Sequence[str] = (),
        before: Sequence[int] = (),
    ) -> None:
        """`before` is the text that the tokens continue."""
        if "" in stop:
            raise Error("a stop string cannot be empty")
        self._decode, self._end_tokens, self._stop = decode, end_tokens, stop
        # The tokens of the latest piece, which have been given out, and then those that have not.
        self._given: list[int] = list(before[-CONTEXT_TOKENS:])
        while self._given and decode(self._given).startswith(BROKEN_CHARACTER):
            del self._given[0]
        self._waiting: list[int] = []
        self._held = ""
        self.tokens = 0
        self.finish: str | None = None
        """Once it has ended: "stop" at an end token or a stop string, and otherwise "length"."""

    def push(self, token: int) -> str:
        self.tokens += 1
        if token in self._end_tokens:
            return self.close("stop")
        self._waiting.append(token)
        text = self._waiting_text()
        if not text or text.endswith(BROKEN_CHARACTER):
            return ""
        self._given, self._waiting = self._waiting, []
        return self._up_to_stop(text)

    def close(self, finish: str = "length") -> str:
        """Returns what was held back. A character that was cut short is dropped."""
        if self.finish:
            return ""
        text = self._up_to_stop(self._waiting_text().rstrip(BROKEN_CHARACTER))
        self.finish = self.finish or finish
        return text + self._held

    def _waiting_text(self) -> str:
        known, whole = self._decode(self._given), self._decode([*self._given, *self._waiting])
        # Where bytes are tokens, one bad byte spoils all of its neighbours.
        return whole[len(known) :] if whole.startswith(known) else self._decode(self._waiting)

    def _up_to_stop(self, text: str) -> str:
        text = self._held + text
        if places := [place for stop in self._stop if (place := text.find(stop)) >= 0]:
            self.finish, self._held = "stop", ""
            return text[: min(places)]
        longest = max(map(len, self._stop), default=0)
        possible = range(max(len(text) - longest, 0), len(text))
        start = next((place for place in possible if any(s.startswith(text[place:]) for s in self._stop)), len(text))
        self._held = text[start:]
        return text[:start]
