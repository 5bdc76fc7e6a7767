"""ResNets with seeded weights, whose batch norms are still nodes of their own."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


class Builder:
    def __init__(self):
        self.random = np.random.default_rng(0)
        self.nodes = []
        self.weights = []

    def weight(self, values):
        self.weights.append(numpy_helper.from_array(values.astype(np.float32), f"weight_{len(self.weights)}"))
        return self.weights[-1].name

    def node(self, operator, *inputs, **attributes):
        name = f"{operator}_{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def convolution(self, x, input_channels, channels, size, stride=1):
        deviation = np.sqrt(2 / (input_channels * size * size))
        kernel = self.weight(self.random.normal(0, deviation, (channels, input_channels, size, size)))
        x = self.node("Conv", x, kernel, strides=[stride] * 2, pads=[size // 2] * 4)
        scale, variance = map(self.weight, self.random.uniform(0.5, 1.5, (2, channels)))
        bias, mean = map(self.weight, self.random.normal(0, 0.3, (2, channels)))
        # An epsilon this large changes the result by more than the tolerance if it is ignored.
        return self.node("BatchNormalization", x, scale, bias, mean, variance, epsilon=0.01)

    def bottleneck(self, x, input_channels, width, stride):
        channels = 4 * width
        y = self.node("Relu", self.convolution(x, input_channels, width, 1))
        y = self.node("Relu", self.convolution(y, width, width, 3, stride))
        y = self.convolution(y, width, channels, 1)
        if (input_channels, stride) != (channels, 1):
            x = self.convolution(x, input_channels, channels, 1, stride)
        return self.node("Relu", self.node("Add", y, x))


def residual_network(stem=16, blocks=((8, 1), (8, 1), (13, 2), (13, 1)), classes=10):
    """Each block is its width and its stride."""
    builder = Builder()
    x = builder.node("Relu", builder.convolution("images", 3, stem, 7, stride=2))
    x = builder.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    channels = stem
    for width, stride in blocks:
        x = builder.bottleneck(x, channels, width, stride)
        channels = 4 * width
    # Pooling averages errors away, so the features before it are compared too.
    features = x
    x = builder.node("Flatten", builder.node("GlobalAveragePool", x))
    matrix = builder.weight(builder.random.normal(0, channels**-0.5, (classes, channels)))
    logits = builder.node("Gemm", x, matrix, builder.weight(builder.random.normal(size=classes)), transB=1)

    graph = helper.make_graph(
        builder.nodes,
        "residual_network",
        [helper.make_tensor_value_info("images", TensorProto.FLOAT, ["batch", 3, "height", "width"])],
        [
            helper.make_tensor_value_info(logits, TensorProto.FLOAT, ["batch", classes]),
            helper.make_tensor_value_info(features, TensorProto.FLOAT, ["batch", channels, None, None]),
        ],
        builder.weights,
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.checker.check_model(model, full_check=True)
    return model


def resnet50():
    stages = {64: 3, 128: 4, 256: 6, 512: 3}
    blocks = [
        (width, 2 if block == 0 and width > 64 else 1) for width, count in stages.items() for block in range(count)
    ]
    return residual_network(64, blocks, 1000)
