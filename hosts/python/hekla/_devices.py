"""Vulkan devices."""

from typing import Literal, NamedTuple

from hekla import _native
from hekla._choices import choose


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
