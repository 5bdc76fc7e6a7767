"""The single operations in cuBLAS and cuDNN, and the device's copy bandwidth, through PyTorch."""

import statistics
from collections.abc import Callable
from functools import cache

import onnx
import torch
from onnx import numpy_helper
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import conv2d, gelu, linear, scaled_dot_product_attention

from benchmark.cuda_graph import capture, open_device
from benchmark.kernels import STREAMED_BYTES, Kernel
from benchmark.peers import TOLERANCES
from benchmark.samples import Sample
from benchmark.workloads import Record

REPEATS = 11
COPIES = 10
# A graph repeats its operation until the launch no longer counts.
GRAPH_FLOPS = 5e11
MOST_CALLS = 100


def device_microseconds(step: Callable[[], object]) -> float:
    times = []
    for _ in range(REPEATS):
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        start.record()
        step()
        end.record()
        torch.cuda.synchronize()
        times.append(1000 * start.elapsed_time(end))
    return float(statistics.median(times))


def operation(kernel: Kernel, inputs: list[torch.Tensor], weights: list[torch.Tensor]) -> Callable[[], torch.Tensor]:
    if kernel.kind == "matmul":
        rows = weights[0].T.contiguous()
        return lambda: linear(inputs[0], rows)
    if kernel.kind == "convolution":
        planes, filters = inputs[0].permute(0, 3, 1, 2), weights[0].contiguous(memory_format=torch.channels_last)
        padding = filters.shape[2] // 2
        return lambda: conv2d(planes, filters, None, kernel.stride, padding, 1, kernel.groups).permute(0, 2, 3, 1)

    def attend() -> torch.Tensor:
        with sdpa_kernel(SDPBackend.CUDNN_ATTENTION):
            return scaled_dot_product_attention(*inputs, is_causal=kernel.causal)

    return attend


@cache
def copy_microseconds() -> float:
    source = torch.randn(STREAMED_BYTES // 2, dtype=torch.float16, device="cuda")
    target = torch.empty_like(source)
    return device_microseconds(lambda: [target.copy_(source) for _ in range(COPIES)]) / COPIES


def measure(kernel: Kernel, sample: Sample) -> Record:
    """A memory-bound kernel is compared with its bytes at a copy's rate, and a matmul with one without epilogue."""
    device = open_device()
    if kernel.kind == "stream":
        return {"device": device, "microseconds": copy_microseconds() * kernel.traffic / (2 * STREAMED_BYTES)}
    initializers = onnx.load(sample.model).graph.initializer
    weights = [torch.from_numpy(numpy_helper.to_array(tensor).copy()).cuda() for tensor in initializers]
    inputs = [torch.from_numpy(tensor).cuda() for tensor in sample.inputs(kernel.batch).values()]
    step = operation(kernel, inputs, weights)
    calls = min(MOST_CALLS, max(2, round(GRAPH_FLOPS / kernel.flops)))

    def repeat() -> torch.Tensor:
        for _ in range(calls - 1):
            step()
        return step()

    graph, output = capture(repeat)
    graph.replay()
    if "bias" in kernel.weights:
        output = gelu(output + weights[1])
    error = sample.check([output.cpu().numpy()], kernel.batch, TOLERANCES["fp16"])
    return {"device": device, "error": error, "microseconds": device_microseconds(graph.replay) / calls}
