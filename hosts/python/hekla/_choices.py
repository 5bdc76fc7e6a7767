"""Options that are one of a few words."""

from enum import Enum
from typing import TypeVar

Choice = TypeVar("Choice", bound=Enum)


def choose(kind: type[Choice], word: str) -> Choice:
    if word not in kind.__members__:
        raise ValueError(f"{kind.__name__.lower()} must be one of {', '.join(kind.__members__)}, not {word!r}")
    return kind[word]
