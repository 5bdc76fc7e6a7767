"""A predictor for Ray Data. Ray does the scheduling and the retries."""

from collections.abc import Mapping
from typing import Any

import ray
from numpy.typing import NDArray

from hekla._devices import list_devices
from hekla._errors import Error
from hekla._session import ModelSource, Session

__all__ = ["Predictor"]


def assigned_device() -> int | None:
    """The Vulkan device with the number of the GPU that Ray has given this actor, if it has given one."""
    if not (assigned := ray.get_gpu_ids()):
        return None
    devices = list_devices()
    # A CPU stands in for a GPU only on a machine that has none.
    count = sum(info.kind != "cpu" for info in devices) or len(devices)
    number = str(assigned[0])
    if not number.isdigit() or int(number) >= count:
        raise Error(f"Ray has given this actor GPU {number}, but Vulkan has only devices 0 to {count - 1} here")
    return int(number)


class Predictor:
    """For `Dataset.map_batches`: each actor has one session, and with `num_gpus=1` a device of its own.

    The model's inputs come from the columns of their names. The result has its outputs, and all other columns as they
    were. `model` is bytes, or a path that every worker can read; keywords are those of `Session`.
    """

    def __init__(self, model: ModelSource, **options: Any) -> None:
        if "device" not in options:
            options["device"] = assigned_device()
        self.session = Session(model, **options)

    def __call__(self, batch: Mapping[str, NDArray[Any]]) -> dict[str, NDArray[Any]]:
        names = {declared.name for declared in self.session.inputs + self.session.optional_inputs}
        outputs = self.session.run({name: column for name, column in batch.items() if name in names})
        return {name: column for name, column in batch.items() if name not in names} | outputs
