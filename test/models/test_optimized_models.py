"""Small seeded models, after ONNX Runtime's own optimizers and quantizers."""

import onnx
import pytest
from onnx import TensorProto, helper
from onnxruntime_tools import TOOLS, Facts, contributed_operators, outputs_as_written
from residual_network import Builder
from tiny_encoder import HEADS, WIDTH, tiny_encoder

import hekla
from zoo.accuracy import relative_error
from zoo.inputs import noise


def model_from(builder, x, y):
    declared = [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)]
    outputs = [helper.make_tensor_value_info(y, TensorProto.FLOAT, None)]
    graph = helper.make_graph(builder.nodes, "g", declared, outputs, builder.weights)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), {"x": x}


def classifier():
    builder = Builder()

    def layer(operator, x, *shape, **attributes):
        weights = (builder.weight(builder.random.normal(0, 0.3, size)) for size in (shape, shape[:1]))
        return builder.node(operator, x, *weights, **attributes)

    x = builder.node("LeakyRelu", layer("Conv", "x", 8, 3, 3, 3), alpha=0.2)
    gated = builder.node("Mul", x, builder.node("Sigmoid", layer("Conv", x, 8, 8, 1, 1)))
    x = builder.node("Concat", builder.node("Add", gated, x), x, axis=1)
    x = builder.node("GlobalAveragePool", builder.node("AveragePool", x, kernel_shape=[3, 3]))
    y = builder.node("Relu", layer("Gemm", builder.node("Flatten", x), 10, 16, transB=1))
    return model_from(builder, noise(2, 3, 9, 8), y)


def recurrent():
    builder = Builder()
    weights = (builder.weight(builder.random.normal(0, 0.3, shape)) for shape in ((2, 32, 6), (2, 32, 8), (2, 64)))
    return model_from(
        builder, noise(5, 2, 6), builder.node("LSTM", "x", *weights, hidden_size=8, direction="bidirectional")
    )


@pytest.fixture(scope="module")
def device():
    return hekla.Device()


def written(folder, build, tool):
    model, inputs = build()
    onnx.save(model, folder / "plain.onnx")
    TOOLS[tool](folder / "plain.onnx", folder / "made.onnx", Facts(inputs, heads=HEADS, width=WIDTH))
    return folder / "made.onnx", inputs


# Where activations are quantized, one that lies between two steps may be rounded either way.
ONE_STEP = 1e-2


@pytest.mark.parametrize(
    ("build", "tool", "operators", "tolerance"),
    [
        (tiny_encoder, "optimizer", "Attention BiasGelu EmbedLayerNormalization SkipLayerNormalization", 1e-5),
        (tiny_encoder, "optimizer-multi-head", "FastGelu MultiHeadAttention", 1e-5),
        (tiny_encoder, "optimizer-dynamic", "QAttention QEmbedLayerNormalization", ONE_STEP),
        (tiny_encoder, "dynamic-extended", "DynamicQuantizeMatMul FusedMatMul MatMulIntegerToFloat", ONE_STEP),
        (tiny_encoder, "4-bit", "MatMulNBits", 1e-5),
        (tiny_encoder, "nf4", "MatMulBnb4", 1e-5),
        (classifier, "extended", "FusedConv FusedGemm", 1e-5),
        (classifier, "qdq-16", "DequantizeLinear QuantizeLinear", 1e-4),
        (
            classifier,
            "qoperator",
            "QGemm QLinearAdd QLinearAveragePool QLinearConcat QLinearGlobalAveragePool QLinearLeakyRelu QLinearMul "
            "QLinearSigmoid",
            ONE_STEP,
        ),
        (recurrent, "dynamic-extended", "DynamicQuantizeLSTM", ONE_STEP),
    ],
)
def test_what_a_tool_writes_runs(tmp_path, device, build, tool, operators, tolerance):
    file, inputs = written(tmp_path, build, tool)
    assert set(operators.split()) <= contributed_operators(file)
    assert relative_error(hekla.Session(file, device=device).run(inputs), outputs_as_written(file, inputs)) < tolerance


@pytest.mark.parametrize("tool", ["optimizer", "optimizer-multi-head"])
def test_an_optimized_encoder_takes_no_more_dispatches_in_its_layers(tmp_path, device, tool):
    """The optimizer adds one to the whole model: it sums the mask into lengths."""

    def dispatches(file):
        session = hekla.Session(file, device=device)
        session.run(inputs)
        return session.statistics().dispatches

    file, inputs = written(tmp_path, lambda: tiny_encoder(layers=3), tool)
    assert dispatches(file) <= dispatches(tmp_path / "plain.onnx") + 1
