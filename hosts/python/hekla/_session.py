"""Models made ready on a device."""

import copy
import threading
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal, NamedTuple, Protocol, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from hekla import _native
from hekla._choices import choose
from hekla._devices import Device, forgets_lost_devices, shared_device

HEKLA_MAGIC = b"\x89HEKLA"
DLPACK_CPU = 1


class SupportsDLPack(Protocol):
    def __dlpack_device__(self) -> tuple[int, int]: ...


Array: TypeAlias = ArrayLike | SupportsDLPack
ModelSource: TypeAlias = str | PathLike[str] | bytes


class TensorInfo(NamedTuple):
    """What a model declares about one of its inputs or outputs."""

    name: str
    dtype: str
    """An output's is "undefined" if the model leaves it to the nodes."""
    shape: tuple[int | str | None, ...] | None
    """An open axis is its symbol, or None if it has none. None where even the rank is open."""


class RunStatistics(NamedTuple):
    """What the latest run took, and two counts since the session began."""

    dispatches: int
    submits: int
    device_seconds: float | None
    """From timestamps, where the device has them."""
    weight_bytes: int
    activation_bytes: int
    """Device memory for everything that a run computes."""
    live_bytes: int
    """The most of that which is needed at one time."""
    image_tensors: int
    plans: int
    """How many the session has made."""
    state_copies: int
    """How often a bound tensor was copied as a whole because it grew or shrank."""


def load(model: ModelSource) -> _native.Model:
    if isinstance(model, bytes):
        return _native.load_bytes(model, not model.startswith(HEKLA_MAGIC))
    return _native.load_path(model, Path(model).suffix.lower() != ".hekla")


class OnHost:
    """Asks an array on another device for a copy in host memory, which `np.from_dlpack` can do only from NumPy 2.1."""

    def __init__(self, array: Any) -> None:
        self._array = array

    def __dlpack__(self, **options: Any) -> Any:
        return self._array.__dlpack__(**options | {"dl_device": self.__dlpack_device__(), "copy": None})

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU, 0


def in_host_memory(given: Any) -> object:
    """Something that DLPack can describe on the CPU, which is `given` itself if possible."""
    if not isinstance(given, np.ndarray) and hasattr(given, "__dlpack_device__"):
        return given if given.__dlpack_device__()[0] == DLPACK_CPU else np.from_dlpack(OnHost(given))
    array = np.asarray(given)
    dtype = array.dtype
    if dtype.isbuiltin == 1 and dtype.itemsize <= np.float64().itemsize and array.flags.aligned:
        return array
    # Extended precision, and the narrow floats that other packages add to NumPy.
    if dtype.name.startswith(("float", "bfloat")):
        return array.astype(np.float64)
    if dtype.name in ("int4", "uint4"):
        return array.astype(np.int8)
    return array.astype(dtype.newbyteorder("="))


class Session:
    """A model made ready on a device. A run replays a plan that serves its shapes, or first makes one.

    `model` is an `.onnx` or a `.hekla` file, as its path or its bytes, or the path of a checkpoint. `device` is a
    `Device`, or a selector; sessions with the same selector share one device, which stays open. Nodes in whose names
    one of the regular expressions `keep_fp32` is found stay in fp32. A run that is estimated to take longer than
    `submission_seconds` is divided: by default half a second on a GPU, and no limit on a CPU. One whose activations
    would take more than `memory_limit` bytes, or than the device has free, is done in bands.
    """

    @forgets_lost_devices
    def __init__(
        self,
        model: ModelSource,
        *,
        precision: Literal["model", "fp32", "fp16"] = "model",
        device: Device | int | str | None = None,
        storage: Literal["buffer", "image"] = "buffer",
        keep_fp32: str | Iterable[str] = (),
        submission_seconds: float | None = None,
        memory_limit: int | None = None,
    ) -> None:
        options = choose(_native.Precision, precision), choose(_native.Storage, storage)
        patterns = [keep_fp32] if isinstance(keep_fp32, str) else list(keep_fp32)
        loaded = load(model)
        self.inputs = [TensorInfo(*declared) for declared in loaded.inputs]
        self.optional_inputs = [TensorInfo(*declared) for declared in loaded.optional_inputs]
        self.outputs = [TensorInfo(*declared) for declared in loaded.outputs]
        self.device = device if isinstance(device, Device) else shared_device(device)
        self._order = [output.name for output in self.outputs]
        self._native = _native.Session(
            loaded, self.device._native, *options, patterns, submission_seconds, memory_limit
        )

    @forgets_lost_devices
    def clone(self) -> Self:
        """Another stream of runs on the same weights and plans. Its state is its own, and starts as `bind` gave it."""
        other = copy.copy(self)
        other._native = self._native.clone()
        return other

    @forgets_lost_devices
    def run(self, inputs: Mapping[str, Array], outputs: str | Iterable[str] | None = None) -> dict[str, NDArray[Any]]:
        """Returns the unbound outputs in the model's order. Other threads go on meanwhile; their runs take turns.

        With `outputs`, only those are computed, and they are returned in that order.

        An input of another type is converted, unless an integer would change. Signals are handled before the next
        submission, so Ctrl-C ends the run there.
        """
        arrays = {name: in_host_memory(given) for name, given in inputs.items()}
        names = self._order if outputs is None else [outputs] if isinstance(outputs, str) else list(outputs)
        handles_signals = threading.current_thread() is threading.main_thread()
        return self._native.run(arrays, names, outputs is not None, handles_signals)

    def cancel(self) -> None:
        """Makes the runs that other threads have begun raise `CancelledError` in place of their next submission."""
        self._native.cancel()

    @forgets_lost_devices
    def allocate(self, shape: Iterable[int], dtype: DTypeLike = np.float32) -> NDArray[Any]:
        """Zeros in memory that the device reads by itself, so that this session's runs need not copy them."""
        return self._native.allocate(np.zeros(1, dtype), list(shape))

    @forgets_lost_devices
    def bind(self, output: str, input_name: str, initial: Array) -> None:
        """Keeps an output on the device as an input of the next run, which starts as a copy of `initial`."""
        self._native.bind(output, input_name, in_host_memory(initial))

    @forgets_lost_devices
    def reset_state(self) -> None:
        """Takes every bound input back to its initial value."""
        self._native.reset_state()

    @forgets_lost_devices
    def state(self) -> dict[str, NDArray[Any]]:
        """Copies of what the bound inputs hold. A run that is given them goes on from there."""
        return self._native.state()

    @forgets_lost_devices
    def statistics(self) -> RunStatistics:
        """Waits for a run that another thread is in. On the reference, all counts are zero."""
        return RunStatistics(*self._native.statistics())
