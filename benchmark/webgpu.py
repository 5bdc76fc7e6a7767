"""ONNX Runtime's WebGPU provider, which runs on Vulkan through Dawn."""

import os
import re
from collections import Counter
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import onnxruntime_ep_webgpu
from onnxruntime.transformers.float16 import convert_float_to_float16

from benchmark.peers import Loaded, Settings, Task
from benchmark.worker import MeasurementError
from benchmark.workloads import Record

CPU = "CPUExecutionProvider"
OPTIONS = {"validationMode": "disabled", "enableRobustness": "0", "enableInt64": "1"}


@cache
def register() -> None:
    # ONNX Runtime looks for cards in sysfs, where a container may show none. Dawn chooses among Vulkan's in any case.
    os.environ["ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER"] = "1"
    onnxruntime.register_execution_provider_library("webgpu", onnxruntime_ep_webgpu.get_library_path())


def provider() -> Any:
    register()
    for device in onnxruntime.get_ep_devices():
        if device.ep_name == onnxruntime_ep_webgpu.get_ep_name():
            return device
    raise MeasurementError("the WebGPU provider finds no device")


def opened_device(log: Path) -> str:
    """The provider does not tell which device it chose, but the Vulkan loader does, under VK_LOADER_DEBUG=driver."""
    names = re.findall(r'Using "(.+?)" with driver', log.read_text(errors="replace"))
    return str(names[-1]) if names else "unknown"


@cache
def half_model(task: Task) -> Path:
    """With fixed shapes, their arithmetic folded, and fp16 between inputs and outputs of the original types."""
    path = task.sample.folder / f"webgpu-{task.cell.batch}.onnx"
    model = onnx.load(task.sample.model)
    shapes = task.sample.inputs(task.cell.batch) | task.sample.expected(task.cell.batch)
    for value in [*model.graph.input, *model.graph.output]:
        for dimension, size in zip(value.type.tensor_type.shape.dim, shapes[value.name].shape, strict=True):
            dimension.dim_value = size
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    options.intra_op_num_threads = 1
    onnxruntime.InferenceSession(model.SerializeToString(), options, providers=[CPU])
    onnx.save(convert_float_to_float16(onnx.load(path), keep_io_types=True), path)
    return path


def session_options(*, captured: bool, cpu_allowed: bool) -> Any:
    options = onnxruntime.SessionOptions()
    options.enable_mem_pattern = False
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(not cpu_allowed)))
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    options.add_provider_for_devices([provider()], OPTIONS | {"enableGraphCapture": str(int(captured))})
    return options


def open_session(task: Task, *, captured: bool) -> tuple[Any, Record]:
    """Leaves nodes to the CPU only if the provider cannot take them all, and then says which."""
    create = partial(onnxruntime.InferenceSession, half_model(task), enable_fallback=False)
    on_cpu: Record = {}
    try:
        session = create(session_options(captured=captured, cpu_allowed=False))
    except Exception as error:
        if "fallback to CPU EP has been explicitly disabled" not in str(error):
            raise
        session = create(session_options(captured=captured, cpu_allowed=True))
        parts = [part for part in session.get_provider_graph_assignment_info() if part.ep_name == CPU]
        on_cpu = dict(Counter(node.op_type for part in parts for node in part.get_nodes())) or {"nodes": "some"}
    return session, {"device": opened_device(task.log), "version": onnxruntime.__version__, "on_cpu": on_cpu}


def load_plain(task: Task) -> Loaded:
    session, facts = open_session(task, captured=False)
    return Loaded(partial(session.run, None, task.sample.inputs(task.cell.batch)), facts)


def load_captured(task: Task) -> Loaded:
    if not hasattr(onnxruntime.InferenceSession, "create_ortvalue_from_shape_and_type"):
        raise MeasurementError(f"ONNX Runtime {onnxruntime.__version__} cannot capture a WebGPU graph from Python")
    session, facts = open_session(task, captured=True)
    binding = session.io_binding()
    uploads = []
    for name, tensor in task.sample.inputs(task.cell.batch).items():
        value = session.create_ortvalue_from_shape_and_type(tensor.shape, tensor.dtype.type, "webgpu")
        binding.bind_ortvalue_input(name, value)
        uploads.append((value, tensor))
    for name, tensor in task.sample.expected(task.cell.batch).items():
        value = session.create_ortvalue_from_shape_and_type(tensor.shape, np.float32, "webgpu")
        binding.bind_ortvalue_output(name, value)

    def run() -> Any:
        for value, tensor in uploads:
            value.update_inplace(tensor)
        session.run_with_iobinding(binding)
        return binding.copy_outputs_to_cpu()

    return Loaded(run, facts)


def settings(task: Task) -> Settings:
    return {"plain": partial(load_plain, task), "graph capture": partial(load_captured, task)}
