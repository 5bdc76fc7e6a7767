"""Vulkan devices."""

import functools
from collections.abc import Callable
from typing import Literal, NamedTuple, ParamSpec, TypeVar

from hekla import _native
from hekla._choices import choose
from hekla._errors import DeviceLostError

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


class DeviceInfo(NamedTuple):
    name: str
    driver: str
    kind: str
    """One of "discrete_gpu", "integrated_gpu", "virtual_gpu", "cpu", "other" and "reference"."""
    memory_bytes: int
    cooperative_matrices: bool


def list_devices() -> list[DeviceInfo]:
    """The machine's Vulkan devices, best first. Raises if it has no Vulkan driver."""
    return [DeviceInfo(*description) for description in _native.list_devices()]


class Device:
    """An open device, which any number of sessions may share.

    `selector` is an index into `list_devices()`, a part of a name, or "reference" for the CPU reference. With
    `limits="minimum"` the device is treated as the weakest that Vulkan allows.
    """

    def __init__(self, selector: int | str | None = None, *, limits: Literal["device", "minimum"] = "device") -> None:
        self._native = _native.open_device("" if selector is None else str(selector), choose(_native.Limits, limits))

    @property
    def info(self) -> DeviceInfo:
        return DeviceInfo(*self._native.info)


@functools.cache
def shared_device(selector: int | str | None) -> Device:
    """Stays open, since opening a device is slow, and a driver may leak memory each time."""
    return Device(selector)


def forgets_lost_devices(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """After a loss, later sessions open their devices anew."""

    @functools.wraps(function)
    def call(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        try:
            return function(*arguments, **keywords)
        except DeviceLostError:
            shared_device.cache_clear()
            raise

    return call
