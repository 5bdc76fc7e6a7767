"""The ceiling: the zoo's network in PyTorch, in fp16 under a CUDA graph."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray
from torch.nn.utils.fusion import fuse_conv_bn_eval

from benchmark.peers import Loaded, Settings, Task
from benchmark.worker import MeasurementError
from zoo.catalog import MODELS
from zoo.inputs import Tensors

Result = TypeVar("Result")


def fold_batch_norms(module: torch.nn.Module, example: Tensors) -> None:
    """Finds the pairs by running the network, since symbolic tracing fails on some and misses timm's norms."""
    names = {part: name for name, part in module.named_modules()}
    convolved: list[tuple[torch.nn.Module, torch.Tensor]] = []
    pairs: list[tuple[torch.nn.Module, torch.nn.Module]] = []

    def note(part: torch.nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        if isinstance(part, torch.nn.Conv2d):
            convolved.append((part, output))
        else:
            pairs.extend((convolution, part) for convolution, tensor in convolved if tensor is inputs[0])

    if not any(isinstance(part, torch.nn.BatchNorm2d) for part in names):
        return
    hooks = [p.register_forward_hook(note) for p in names if isinstance(p, torch.nn.Conv2d | torch.nn.BatchNorm2d)]
    module(*map(torch.from_numpy, example.values()))
    for hook in hooks:
        hook.remove()
    for convolution, norm in pairs:
        module.set_submodule(names[convolution], fuse_conv_bn_eval(convolution, norm))
        # timm keeps the activation inside the norm.
        module.set_submodule(names[norm], getattr(norm, "act", torch.nn.Identity()))


def use_fused_attention(module: torch.nn.Module) -> None:
    """SDPA by another name. By its own, transformers adds a mask during a capture, which rules out flash kernels."""
    for part in module.modules():
        if hasattr(part, "set_attn_implementation"):
            from transformers import AttentionInterface

            AttentionInterface.register("fused", AttentionInterface()["sdpa"])
            part.set_attn_implementation("fused")


@cache
def half_network(name: str) -> torch.nn.Module:
    """On the CPU, so that it can be made while the device is in other hands."""
    network = MODELS[name].source.network(seeded=True)
    module = network.module.eval().requires_grad_(False)
    fold_batch_norms(module, network.example)
    use_fused_attention(module)
    return module.requires_grad_(False).to(torch.float16, memory_format=torch.channels_last)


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
