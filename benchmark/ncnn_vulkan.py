"""ncnn on Vulkan, with the model that pnnx makes of the network."""

import ctypes
from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import Any

import ncnn
import numpy as np

from benchmark.peers import Loaded, Settings, Task
from benchmark.worker import MeasurementError

HALF_OPTIONS = ("use_fp16_packed", "use_fp16_storage", "use_fp16_arithmetic")
# The options that each trial turns off. All are on by default.
HALF_TRIALS = {
    "defaults": (),
    "no Winograd": ("use_winograd_convolution",),
    "fp32 arithmetic": ("use_fp16_arithmetic",),
}
FLOAT_TRIALS = {"defaults": HALF_OPTIONS, "no Winograd": (*HALF_OPTIONS, "use_winograd_convolution")}
# The size of ncnn::Option.
OPTION_BYTES = 120


def turn_matrices_off(options: Any) -> None:
    """The wheel does not bind `use_cooperative_matrix`. In C++ it is the field before `use_winograd23_convolution`."""
    # A pybind11 object holds the address of its C++ value right after Python's header.
    address = ctypes.c_void_p.from_address(id(options) + object.__basicsize__).value or 0
    fields = (ctypes.c_uint8 * OPTION_BYTES).from_address(address)
    before = bytes(fields)
    options.use_winograd23_convolution = False
    changed = [offset for offset in range(OPTION_BYTES) if fields[offset] != before[offset]]
    options.use_winograd23_convolution = True
    # The defaults of the flags around it, in the layout that this was written for.
    if len(changed) != 1 or list(fields[changed[0] - 4 : changed[0] + 3]) != [0, 1, 1, 1, 1, 1, 1]:
        raise MeasurementError(f"cannot turn cooperative matrices off in ncnn {ncnn.__version__}")
    fields[changed[0] - 1] = 0


@cache
def load_network(folder: Path, device: str, turned_off: tuple[str, ...], log: Path, *, matrices: bool) -> Any:
    names = [ncnn.get_gpu_info(index).device_name() for index in range(ncnn.get_gpu_count())]
    if device not in names:
        raise MeasurementError(f"ncnn does not find {device}, only {names}")
    network = ncnn.Net()
    network.opt.use_vulkan_compute = True
    network.set_vulkan_device(names.index(device))
    for option in turned_off:
        setattr(network.opt, option, False)
    if not matrices:
        turn_matrices_off(network.opt)
    if network.load_param(str(folder / "model.ncnn.param")) or network.load_model(str(folder / "model.ncnn.bin")):
        reason = log.read_text(errors="replace").strip().rpartition("\n")[2]
        raise MeasurementError(f"ncnn cannot load what pnnx made: {reason}")
    if not network.opt.use_vulkan_compute:
        raise MeasurementError("ncnn has fallen back to the CPU")
    return network


def input_matrices(network: Any, task: Task) -> dict[str, Any]:
    """A matrix has no type: embeddings read it as int32, and every other layer as floats."""
    indices = {blob for layer in network.layers() if layer.type == "Embed" for blob in layer.bottoms}
    tensors = task.sample.inputs(task.cell.batch).values()
    return {
        name: ncnn.Mat(tensor.astype(np.int32 if blob in indices else np.float32), batch_index=0).clone()
        for name, blob, tensor in zip(network.input_names(), network.input_indexes(), tensors, strict=True)
    }


def load(task: Task, turned_off: tuple[str, ...]) -> Loaded:
    matrices = task.cell.tier != "scalar"
    network = load_network(task.sample.folder / "ncnn", task.device, turned_off, task.log, matrices=matrices)
    inputs = input_matrices(network, task)
    outputs = {name: ncnn.Mat() for name in sorted(network.output_names())}

    def run() -> list[Any]:
        with network.create_extractor() as extractor:
            for name, matrix in inputs.items():
                extractor.input(name, matrix)
            for name, matrix in outputs.items():
                if status := extractor.extract(name, matrix):
                    raise MeasurementError(f"ncnn fails with status {status}")
        return list(outputs.values())

    facts = {
        "device": network.vulkan_device().info().device_name(),
        "version": ncnn.__version__,
        "on_cpu": dict(Counter(layer.type for layer in network.layers() if not layer.support_vulkan)),
    }
    return Loaded(run, facts, lambda results: [np.array(matrix.numpy(batch_index=0)) for matrix in results])


def settings(task: Task) -> Settings:
    trials = FLOAT_TRIALS if task.cell.precision == "fp32" else HALF_TRIALS
    return {name: partial(load, task, turned_off) for name, turned_off in trials.items()}
