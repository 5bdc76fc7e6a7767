from enum import Enum
from os import PathLike
from typing import Any, TypeAlias

from numpy.typing import NDArray

_Declaration: TypeAlias = tuple[str, str, tuple[int | str | None, ...] | None]
_Description: TypeAlias = tuple[str, str, str, int, bool]

class Limits(Enum):
    device = 0
    minimum = 1

class Precision(Enum):
    model = 0
    fp32 = 1
    fp16 = 2

class Storage(Enum):
    buffer = 0
    image = 1

class Model:
    @property
    def inputs(self) -> list[_Declaration]: ...
    @property
    def optional_inputs(self) -> list[_Declaration]: ...
    @property
    def outputs(self) -> list[_Declaration]: ...

class Device:
    @property
    def info(self) -> _Description: ...

class Session:
    def __init__(
        self,
        model: Model,
        device: Device,
        precision: Precision,
        storage: Storage,
        keep_fp32: list[str],
        submission_seconds: float | None,
    ) -> None: ...
    def run(
        self, inputs: dict[str, object], order: list[str], only_those: bool, handles_signals: bool, /
    ) -> dict[str, NDArray[Any]]: ...
    def clone(self) -> Session: ...
    def cancel(self) -> None: ...
    def allocate(self, like: NDArray[Any], shape: list[int], /) -> NDArray[Any]: ...
    def bind(self, output: str, name: str, initial: object, /) -> None: ...
    def reset_state(self) -> None: ...
    def state(self) -> dict[str, NDArray[Any]]: ...
    def statistics(self) -> tuple[int, int, float | None, int, int, int, int, int, int]: ...

def load_path(path: str | PathLike[str], onnx: bool, /) -> Model: ...
def load_bytes(contents: bytes, onnx: bool, /) -> Model: ...
def open_device(selector: str, limits: Limits, /) -> Device: ...
def list_devices() -> list[_Description]: ...
