"""What Hekla raises."""

from collections.abc import Iterator
from contextlib import contextmanager


class Error(RuntimeError):
    """The message names the cause: a file, an input, a node or a device."""


class OutOfMemoryError(Error):
    """The device has too little memory."""


class DeviceLostError(Error):
    """The device was reset or removed. A new one can be opened."""


class CancelledError(Error):
    """`Session.cancel` has ended the run, or `Generator.cancel` the step."""


class UnsupportedError(Error):
    """The model has an operator, an attribute or a type that Hekla lacks."""


class PerformanceWarning(UserWarning):
    """Every run of a session needs a new plan. The message names the node that causes it."""


@contextmanager
def needing_text_extra() -> Iterator[None]:
    """Around an import that needs the packages for text."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"{error}; for text, pip install 'hekla[text]'", name=error.name) from None
