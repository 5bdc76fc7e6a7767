"""The ceilings: a network in PyTorch, in fp16 under a CUDA graph, as it is and after `torch.compile`."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray

from benchmark.peers import Loaded, Settings, Task
from benchmark.samples import model_inputs, repeat_rows
from benchmark.torch_networks import inference_network
from benchmark.worker import MeasurementError
from benchmark.workloads import WORKLOADS, Cell

Result = TypeVar("Result")
Step = Callable[[list[torch.Tensor]], list[torch.Tensor]]

# Triton compiles in so many processes for a slow model, and for the others in the worker itself.
COMPILE_PROCESSES = 4


def open_device() -> str:
    if not torch.cuda.is_available():
        raise MeasurementError("PyTorch finds no CUDA device")
    torch.set_grad_enabled(False)
    torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic = True, False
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


@cache
def device_network(name: str, engine: str) -> tuple[Step, dict[str, bool]]:
    """Also says which inputs are floats."""
    network = inference_network(name)
    step = partial(forward, network.module.to("cuda", torch.float16, memory_format=torch.channels_last))
    is_float = {name: tensor.dtype.kind == "f" for name, tensor in network.example.items()}
    if engine == "compile":
        from torch._inductor import config

        config.freezing = True
        config.compile_threads = COMPILE_PROCESSES if WORKLOADS[name].slow else 1
        return torch.compile(step, dynamic=False), is_float

    def on_device(inputs: list[torch.Tensor]) -> list[torch.Tensor]:
        # Some networks make indices on the default device, and a capture cannot copy them from the host.
        with torch.device("cuda"):
            return step(inputs)

    return on_device, is_float


def prepare(cell: Cell) -> None:
    """Loads and compiles, while other processes use the device."""
    open_device()
    step, is_float = device_network(cell.model, cell.engine)
    inputs = repeat_rows(model_inputs(WORKLOADS[cell.model], is_float), cell.batch)
    # PyTorch keeps cuDNN's choices apart by this flag, so the capture will search anew.
    torch.backends.cudnn.benchmark, torch.backends.cudnn.deterministic = False, True
    step([torch.from_numpy(tensor).cuda() for tensor in inputs.values()])
    torch.cuda.synchronize()


def load(task: Task) -> Loaded:
    facts = {"device": open_device(), "version": str(torch.__version__)}
    # The graph holds only the addresses of the weights; `device_network` keeps them alive.
    step, _ = device_network(task.cell.model, task.cell.engine)
    host_inputs = [torch.from_numpy(tensor).pin_memory() for tensor in task.sample.inputs(task.cell.batch).values()]
    device_inputs = [tensor.cuda() for tensor in host_inputs]
    graph, device_outputs = capture(partial(step, device_inputs))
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
