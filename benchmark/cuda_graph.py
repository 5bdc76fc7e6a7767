"""The ceiling: the zoo's network in PyTorch, in fp16 under a CUDA graph."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray

from benchmark.peers import Loaded, Settings, Task
from benchmark.torch_networks import inference_network
from benchmark.worker import MeasurementError

Result = TypeVar("Result")


@cache
def half_network(name: str) -> torch.nn.Module:
    """On the CPU, so that it can be made while the device is in other hands."""
    return inference_network(name).module.to(torch.float16, memory_format=torch.channels_last)


def prepare(name: str) -> None:
    half_network(name)


def open_device() -> str:
    if not torch.cuda.is_available():
        raise MeasurementError("PyTorch finds no CUDA device")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark = True
    return str(torch.cuda.get_device_name())


def capture(step: Callable[[], Result]) -> tuple[torch.cuda.CUDAGraph, Result]:
    # Libraries choose and load their kernels on first use, which a capture does not allow.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            step()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        result = step()
    return graph, result


def forward(module: torch.nn.Module, inputs: list[torch.Tensor]) -> list[torch.Tensor]:
    """Takes and gives the types and layouts of the ONNX file."""

    def narrowed(tensor: torch.Tensor) -> torch.Tensor:
        layout = torch.channels_last if tensor.ndim == 4 else torch.contiguous_format
        return tensor.to(torch.float16, memory_format=layout) if tensor.is_floating_point() else tensor

    results = module(*map(narrowed, inputs))
    outputs = results if isinstance(results, tuple) else (results,)
    return [tensor.to(torch.float32, memory_format=torch.contiguous_format) for tensor in outputs]


def load(task: Task) -> Loaded:
    facts = {"device": open_device(), "version": str(torch.__version__)}
    # The graph holds only the addresses of the weights; `half_network` keeps them alive.
    module = half_network(task.cell.model).cuda()
    host_inputs = [torch.from_numpy(tensor).pin_memory() for tensor in task.sample.inputs(task.cell.batch).values()]
    device_inputs = [tensor.cuda() for tensor in host_inputs]
    graph, device_outputs = capture(partial(forward, module, device_inputs))
    host_outputs = [torch.zeros(tensor.shape, dtype=tensor.dtype).pin_memory() for tensor in device_outputs]
    arrays = [tensor.numpy() for tensor in host_outputs]

    def run() -> list[NDArray[Any]]:
        for target, source in zip(device_inputs, host_inputs, strict=True):
            target.copy_(source, non_blocking=True)
        graph.replay()
        for target, source in zip(host_outputs, device_outputs, strict=True):
            target.copy_(source, non_blocking=True)
        torch.cuda.synchronize()
        return arrays

    return Loaded(run, facts)


def settings(task: Task) -> Settings:
    return {"fp16, channels last": partial(load, task)}
