"""Times a network in PyTorch, in fp16 under a CUDA graph, from host memory to host memory."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.fx.experimental.optimization import fuse

from zoo.inputs import Tensors
from zoo.networks import Network

RUNS = 1000


def capture(network: Network, inputs: Tensors) -> Callable[[], NDArray[Any]]:
    """Returns a function that uploads the inputs, replays the graph and waits for the output in fp32."""
    torch.backends.cudnn.benchmark = True
    module = network.module
    if any(isinstance(part, torch.nn.BatchNorm2d) for part in module.modules()):
        module = fuse(module)
    module = module.requires_grad_(False).to("cuda", torch.float16, memory_format=torch.channels_last)
    host_inputs = [torch.from_numpy(tensor).pin_memory() for tensor in inputs.values()]
    device_inputs = [tensor.cuda() for tensor in host_inputs]

    def forward() -> torch.Tensor:
        halves = [tensor.half() if tensor.is_floating_point() else tensor for tensor in device_inputs]
        laid_out = [tensor.to(memory_format=torch.channels_last) if tensor.ndim == 4 else tensor for tensor in halves]
        return module(*laid_out).float()

    # Libraries choose and load their kernels on first use, which a capture does not allow.
    stream = torch.cuda.Stream()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        for _ in range(3):
            forward()
    torch.cuda.synchronize()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        device_output = forward()
    host_output = device_output.cpu().pin_memory()

    # The graph holds only the addresses of the weights, so the default argument keeps them alive.
    def run(_weights: torch.nn.Module = module) -> NDArray[Any]:
        for target, source in zip(device_inputs, host_inputs, strict=True):
            target.copy_(source, non_blocking=True)
        graph.replay()
        host_output.copy_(device_output, non_blocking=True)
        torch.cuda.synchronize()
        return np.asarray(host_output)

    return run


def measure(run: Callable[[], object]) -> dict[str, Any]:
    milliseconds = []
    for _ in range(RUNS):
        start = time.perf_counter()
        run()
        milliseconds.append(1000 * (time.perf_counter() - start))
    median, p99 = np.percentile(milliseconds, [50, 99])
    return {"device": torch.cuda.get_device_name(), "median_ms": float(median), "p99_ms": float(p99)}
