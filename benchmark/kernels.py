"""Single operations, each as a small ONNX model in float16."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import numpy_helper

from benchmark.samples import DISTINCT_ROWS, Sample
from zoo.accuracy import expected_outputs
from zoo.inputs import Tensors

Shape = tuple[int, ...]
STREAMED_BYTES = 256 << 20
# Of a matrix, whose rows are cheap enough to make the period longer than a tile.
DISTINCT_MATRIX_ROWS = 131


@dataclass(frozen=True)
class Kernel:
    kind: str
    """matmul, convolution, attention, or stream for one that is memory-bound."""
    body: str
    """In ONNX's text syntax. It computes `y`."""
    inputs: dict[str, Shape]
    output: Shape
    weights: dict[str, Shape] = field(default_factory=dict)
    flops: int = 0
    stride: int = 1
    groups: int = 1
    causal: bool = False
    formula: Callable[[Tensors], NDArray[Any]] | None = None
    """Of the inputs and weights in float64. It replaces ONNX Runtime, for sums of millions of terms."""

    @property
    def batch(self) -> int:
        return self.output[0]

    @property
    def traffic(self) -> int:
        """The bytes of the inputs and the output."""
        return 2 * sum(map(math.prod, [*self.inputs.values(), self.output]))


def product(m: int, n: int, k: int) -> tuple[str, Kernel]:
    kernel = Kernel("matmul", "y = MatMul(x, w)", {"x": (m, k)}, (m, n), {"w": (k, n)}, 2 * m * n * k)
    return f"product-{m}x{n}x{k}", kernel


def matmul_with_gelu(m: int, n: int, k: int) -> tuple[str, Kernel]:
    name, kernel = product(m, n, k)
    body = "sums = MatMul(x, w) shifted = Add(sums, bias) y = Gelu(shifted)"
    return f"{name}-bias-gelu", replace(kernel, body=body, weights=kernel.weights | {"bias": (n,)})


def between_transposes(call: str) -> str:
    """Channels come last outside the operator, as they do inside a network in Hekla and in cuDNN."""
    return f"""
        planes = Transpose<perm = [0, 3, 1, 2]>(x)
        results = {call}
        y = Transpose<perm = [0, 2, 3, 1]>(results)"""


def convolution(
    batch: int, side: int, input_channels: int, channels: int, size: int, *, stride: int = 1, groups: int = 1
) -> tuple[str, Kernel]:
    pads, weights = [size // 2] * 4, (channels, input_channels // groups, size, size)
    body = between_transposes(f"Conv<pads = {pads}, strides = [{stride}, {stride}], group = {groups}>(planes, w)")
    output = (batch, side // stride, side // stride, channels)
    flops = 2 * math.prod(output) * math.prod(weights[1:])
    inputs: dict[str, Shape] = {"x": (batch, side, side, input_channels)}
    kind = {1: "convolution", input_channels: "depthwise"}.get(groups, f"grouped{groups}")
    name = f"{kind}-{batch}x{side}x{side}x{input_channels}"
    kernel = Kernel("convolution", body, inputs, output, {"w": weights}, flops, stride, groups)
    return f"{name}-{size}x{size}-{channels}", kernel


def attention(batch: int, heads: int, length: int, head_size: int, *, causal: bool = False) -> tuple[str, Kernel]:
    """Hidden scores do not count as arithmetic."""
    shape = (batch, heads, length, head_size)
    inputs: dict[str, Shape] = dict.fromkeys("qkv", shape)
    body, flops = f"y = Attention<is_causal = {causal:d}>(q, k, v)", (2 if causal else 4) * math.prod(shape) * length
    kernel = Kernel("attention", body, inputs, shape, flops=flops, causal=causal)
    return f"attention-{batch}x{heads}x{length}x{head_size}{'-causal' * causal}", kernel


def stream(name: str, body: str, row: Shape, weights: dict[str, Shape] | None = None) -> tuple[str, Kernel]:
    shape = (STREAMED_BYTES // 2 // math.prod(row), *row)
    return name, Kernel("stream", body, {"x": shape}, shape, weights or {})


def summed(axis: int, tensors: Tensors) -> NDArray[Any]:
    return np.asarray(tensors["x"].sum(axis, keepdims=True))


def normalized(axis: int, tensors: Tensors) -> NDArray[Any]:
    centred = tensors["x"] - tensors["x"].mean(axis, keepdims=True)
    scale, bias = (np.expand_dims(tensors[name], axis - 1) for name in ("scale", "bias"))
    return np.asarray(centred / np.sqrt(np.square(centred).mean(axis, keepdims=True) + 1e-5) * scale + bias)


def along_rows(elements: int, counts: list[int]) -> Iterator[tuple[str, Kernel]]:
    """A sum and an instance norm of each channel, with channels first and last. With one channel those are the same."""
    norm = "{} = InstanceNormalization({}, scale, bias)"
    norm_last = f"a = Transpose<perm = [0, 2, 1]>(x) {norm.format('b', 'a')} y = Transpose<perm = [0, 2, 1]>(b)"
    for rows in counts:
        length, weights = elements // rows, dict.fromkeys(["scale", "bias"], (rows,))
        layouts = [
            ("first", 2, (1, rows, length), (1, rows, 1), norm.format("y", "x")),
            ("last", 1, (1, length, rows), (1, 1, rows), norm_last),
        ]
        for layout, axis, shape, sums, norm_body in layouts[: min(rows, 2)]:
            name, body = f"{rows}x{length}-{layout}", f"axes = Constant<value_ints = [{axis}]>() y = ReduceSum(x, axes)"
            yield f"rows-sum-{name}", Kernel("stream", body, {"x": shape}, sums, formula=partial(summed, axis))
            formula = partial(normalized, axis)
            yield f"rows-norm-{name}", Kernel("stream", norm_body, {"x": shape}, shape, {**weights}, formula=formula)


def group_norm(side: int, channels: int, groups: int) -> tuple[str, Kernel]:
    shape, weights = (1, side, side, channels), dict.fromkeys(["scale", "bias"], (channels,))
    body = between_transposes(f"GroupNormalization<num_groups = {groups}>(planes, scale, bias)")
    return f"rows-group-norm-{side}x{side}x{channels}", Kernel("stream", body, {"x": shape}, shape, {**weights})


def linear_resize(side: int, channels: int) -> tuple[str, Kernel]:
    body = "scales = Constant<value_floats = [1.0, 1.0, 2.0, 2.0]>()"
    body += between_transposes('Resize<mode = "linear">(planes, , scales)')
    kernel = Kernel("stream", body, {"x": (1, side, side, channels)}, (1, 2 * side, 2 * side, channels))
    return f"resize-{side}x{side}x{channels}", kernel


KERNELS = dict(
    [
        product(4096, 4096, 4096),
        matmul_with_gelu(4096, 4096, 4096),
        product(8192, 8192, 8192),
        product(6304, 3072, 768),
        product(128, 768, 768),
        product(128, 3072, 768),
        product(128, 768, 3072),
        product(3136, 64, 576),
        product(784, 128, 1152),
        product(196, 256, 2304),
        product(49, 512, 4608),
        convolution(1, 56, 64, 64, 3),
        convolution(32, 56, 64, 64, 3),
        convolution(32, 14, 256, 256, 3),
        convolution(32, 224, 3, 64, 7, stride=2),
        convolution(32, 56, 144, 144, 3, groups=144),
        convolution(2, 8, 1280, 1280, 3),
        convolution(2, 16, 1280, 1280, 3),
        convolution(32, 56, 128, 128, 3, groups=32),
        convolution(32, 28, 256, 256, 3, groups=32),
        attention(1, 12, 128, 64),
        attention(32, 12, 197, 64),
        attention(1, 6, 1500, 64),
        attention(1, 16, 4096, 64),
        attention(1, 16, 4096, 64, causal=True),
        stream("elementwise", "gate = Sigmoid(x) y = Mul(x, gate)", (4096,)),
        stream("norm", "y = LayerNormalization(x, scale, bias)", (4096,), {"scale": (4096,), "bias": (4096,)}),
        stream("softmax", "y = Softmax(x)", (1024,)),
        stream("transpose", "y = Transpose<perm = [0, 2, 1]>(x)", (2048, 2048)),
        *along_rows(32 << 20, [1, 32, 4096, 1 << 20]),
        group_norm(512, 128, 32),
        linear_resize(256, 128),
    ]
)


def weights_of(kernel: Kernel) -> Tensors:
    random = np.random.default_rng(1)
    # Sums then have about unit size.
    scale = math.sqrt(2 * math.prod(kernel.output) / kernel.flops) if kernel.flops else 1.0
    return {
        name: (scale * random.standard_normal(shape, np.float32)).astype(np.float16)
        for name, shape in kernel.weights.items()
    }


def write_model(kernel: Kernel, weights: Tensors, rows: int, path: Path, *, half: bool) -> None:
    def declare(name: str, shape: Shape) -> str:
        return f"{'float16' if half else 'float'}{[rows, *shape[1:]]} {name}"

    inputs = ", ".join(declare(name, shape) for name, shape in kernel.inputs.items())
    graph = f"kernel ({inputs}) => ({declare('y', kernel.output)}) {{ {kernel.body} }}"
    model = onnx.parser.parse_model('<ir_version: 11, opset_import: ["": 23]>' + graph)
    for name, tensor in weights.items():
        model.graph.initializer.append(numpy_helper.from_array(tensor if half else tensor.astype(np.float32), name))
    onnx.save(model, path)


def kernel_sample(kernel: Kernel, folder: Path) -> Sample:
    """The expected output comes from a twin in float32, with the same values and only the distinct rows."""
    random = np.random.default_rng(0)
    rows = min(kernel.batch, DISTINCT_MATRIX_ROWS if len(kernel.output) == 2 else DISTINCT_ROWS)
    inputs = {
        name: random.standard_normal((rows, *shape[1:]), np.float32).astype(np.float16)
        for name, shape in kernel.inputs.items()
    }
    sample, twin, weights = Sample(folder / "model.onnx", folder), folder / "twin.onnx", weights_of(kernel)
    write_model(kernel, weights, kernel.batch, sample.model, half=True)
    if kernel.formula:
        exact = kernel.formula({name: tensor.astype(np.float64) for name, tensor in (inputs | weights).items()})
        sample.save(inputs, {"y": exact.astype(np.float32)})
        return sample
    write_model(kernel, weights, rows, twin, half=False)
    sample.save(inputs, expected_outputs(twin, {name: tensor.astype(np.float32) for name, tensor in inputs.items()}))
    twin.unlink()
    return sample
