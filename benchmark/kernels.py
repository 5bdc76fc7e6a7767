"""Single operations, each as a small ONNX model in float16."""

import math
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import onnx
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
    """product, convolution, attention, or stream for one that memory bounds."""
    body: str
    """In ONNX's text syntax. It computes `y`."""
    inputs: dict[str, Shape]
    output: Shape
    weights: dict[str, Shape] = field(default_factory=dict)
    flops: int = 0
    stride: int = 1
    groups: int = 1

    @property
    def batch(self) -> int:
        return self.output[0]


def product(m: int, n: int, k: int) -> tuple[str, Kernel]:
    kernel = Kernel("product", "y = MatMul(x, w)", {"x": (m, k)}, (m, n), {"w": (k, n)}, 2 * m * n * k)
    return f"product-{m}x{n}x{k}", kernel


def convolution(
    batch: int, side: int, input_channels: int, channels: int, size: int, *, stride: int = 1, groups: int = 1
) -> tuple[str, Kernel]:
    """Channels come last outside the operator, as they do inside a network in Hekla and in cuDNN."""
    pads, weights = [size // 2] * 4, (channels, input_channels // groups, size, size)
    body = f"""
        planes = Transpose<perm = [0, 3, 1, 2]>(x)
        convolved = Conv<pads = {pads}, strides = [{stride}, {stride}], group = {groups}>(planes, w)
        y = Transpose<perm = [0, 2, 3, 1]>(convolved)"""
    output = (batch, side // stride, side // stride, channels)
    flops = 2 * math.prod(output) * math.prod(weights[1:])
    inputs: dict[str, Shape] = {"x": (batch, side, side, input_channels)}
    name = f"{'depthwise' if groups > 1 else 'convolution'}-{batch}x{side}x{side}x{input_channels}"
    kernel = Kernel("convolution", body, inputs, output, {"w": weights}, flops, stride, groups)
    return f"{name}-{size}x{size}-{channels}", kernel


def attention(batch: int, heads: int, length: int, width: int) -> tuple[str, Kernel]:
    shape = (batch, heads, length, width)
    inputs: dict[str, Shape] = dict.fromkeys("qkv", shape)
    kernel = Kernel("attention", "y = Attention(q, k, v)", inputs, shape, flops=4 * math.prod(shape) * length)
    return f"attention-{batch}x{heads}x{length}x{width}", kernel


def stream(name: str, body: str, row: Shape, weights: dict[str, Shape] | None = None) -> tuple[str, Kernel]:
    shape = (STREAMED_BYTES // 2 // math.prod(row), *row)
    return name, Kernel("stream", body, {"x": shape}, shape, weights or {})


KERNELS = dict(
    [
        product(4096, 4096, 4096),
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
        attention(1, 12, 128, 64),
        attention(32, 12, 197, 64),
        attention(1, 6, 1500, 64),
        stream("elementwise", "gate = Sigmoid(x) y = Mul(x, gate)", (4096,)),
        stream("norm", "y = LayerNormalization(x, scale, bias)", (4096,), {"scale": (4096,), "bias": (4096,)}),
        stream("softmax", "y = Softmax(x)", (1024,)),
        stream("transpose", "y = Transpose<perm = [0, 2, 1]>(x)", (2048, 2048)),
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
    write_model(kernel, weights, rows, twin, half=False)
    sample.save(inputs, expected_outputs(twin, {name: tensor.astype(np.float32) for name, tensor in inputs.items()}))
    twin.unlink()
    return sample
