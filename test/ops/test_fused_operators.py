"""What ONNX Runtime's optimizers and quantizers write, a node at a time, in the forms that whole models leave out."""

import functools

import numpy as np
import onnx
import pytest
import single_nodes
from single_nodes import Weight, normal, one_node, oracle, weights
from small_models import device, model_of

import hekla

# These rules only compose primitives, which have tests of their own under other limits.
check = functools.partial(single_nodes.check, limits=["device"])
# For those that test/models runs on the device, where each other attribute would only cost another pipeline.
check_reference = functools.partial(single_nodes.check, limits=[])


@pytest.fixture
def random():
    return np.random.default_rng(1)


def codes(random, *shape, dtype=np.uint8):
    """Signed ones keep to seven bits, so that ONNX Runtime's sums do not saturate."""
    return random.integers(*((0, 256) if dtype == np.uint8 else (-64, 64)), shape).astype(dtype)


def parameters(scale, zero, dtype=np.uint8):
    return weights([np.array(scale, np.float32), np.array(zero, dtype)])


def unfused(nodes, *operands, **constants):
    """ONNX Runtime's result for nodes that read x0, x1 and so on. It has some operators only on a GPU."""
    inputs = {f"x{index}": x for index, x in enumerate(operands)}
    return oracle(model_of(nodes, inputs, constants, opset=21), inputs)


@pytest.mark.parametrize(
    ("mask", "attributes"),
    [
        (None, {"qkv_hidden_sizes": [16, 16, 24], "scale": 0.3}),
        ([5, 0], {"mask_filter_value": -3.0}),
        ([5, 4, 0, 2], {}),
        (np.arange(50).reshape(2, 5, 5) % 3 > 0, {}),
        ([[1, 1, 0, 1, 1], [1, 1, 1, 0, 0]], {"unidirectional": 1}),
    ],
)
def test_attention(random, mask, attributes):
    width = sum(attributes.get("qkv_hidden_sizes", [48]))
    projection = weights([normal(random, 12, width) / 3, normal(random, width)])
    operands = [normal(random, 2, 5, 12), *projection, None if mask is None else np.int32(mask), None]
    check("Attention", [*operands, normal(random, 1, 2, 5, 5)], num_heads=2, **attributes)


@pytest.mark.parametrize("op", ["Attention", "QAttention"])
def test_attention_with_a_past(random, op):
    past, bias = normal(random, 2, 2, 2, 4, 8), Weight(normal(random, 48))
    if op == "Attention":
        operands = [normal(random, 2, 3, 16), Weight(normal(random, 16, 48) / 4), bias, None, past]
    else:
        scale, zero = parameters(0.02, 120)
        scales, zeros = parameters(random.uniform(1e-3, 2e-3, 48), random.integers(100, 150, 48))
        operands = [
            codes(random, 2, 3, 16),
            Weight(codes(random, 16, 48)),
            bias,
            scale,
            scales,
            None,
            zero,
            zeros,
            past,
        ]
    check(op, operands, outputs=("y", "present"), num_heads=2, unidirectional=1)


def test_layers_share_only_masks_that_are_the_same(random):
    layers = " ".join(
        f"{y} = com.microsoft.MultiHeadAttention<num_heads = 2, mask_filter_value = {value}>({x}, x, x, , {mask})"
        for x, y, mask, value in zip("xabc", "abcy", "mmnn", [-9.0, -9.0, -9.0, -1.0], strict=True)
    )
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 21, "com.microsoft": 1]>
        g (float[2, 5, 16] x, int32[2] m, int32[2] n) => (float[2, 5, 16] y) {{ {layers} }}""")
    inputs = {"x": normal(random, 2, 5, 16) / 2, "m": np.int32([5, 2]), "n": np.int32([1, 4])}
    y = hekla.Session(model.SerializeToString(), device=device()).run(inputs)["y"]
    np.testing.assert_allclose(y, oracle(model, inputs)["y"], atol=1e-5)


def test_embedding_with_positions_and_without_segments(random):
    ids, tables = np.int32([[3, 9, 0], [1, 1, 7]]), weights([normal(random, 10, 8), normal(random, 6, 8), None])
    norm, mask = weights([normal(random, 8), normal(random, 8)]), np.int32([[1, 1, 1], [1, 0, 0]])
    operands = [ids, None, *tables, *norm, mask, np.int32([[5, 0, 2]])]
    check_reference("EmbedLayerNormalization", operands, outputs=("y", "lengths", "sum"), epsilon=0.1)


@pytest.mark.parametrize("bidirectional", [0, 1])
def test_relative_position_bias(random, bidirectional):
    """The buckets are those that T5's paper defines: exact near the query, and logarithmic up to 20."""
    table, distance = normal(random, 3, 16), np.arange(30) - np.arange(30)[:, None]
    count = 8 if bidirectional else 16
    size = np.abs(distance) if bidirectional else np.maximum(-distance, 0)
    edges = np.concatenate([np.arange(count // 2), np.geomspace(count // 2, 20, count // 2 + 1)[:-1]])
    wanted = table[:, np.searchsorted(edges, size, "right") - 1 + count * bidirectional * (distance > 0)]
    operands = [Weight(table.reshape(16, 3)), np.array(30), np.array(30)]
    check("RelativePositionBias", operands, wanted={"y": wanted[None]}, max_distance=20, is_bidirectional=bidirectional)


@pytest.mark.parametrize(
    ("left", "right", "attributes"),
    [
        ((2, 5, 3), (4, 5), {"transA": 1, "transB": 1, "alpha": 0.5}),
        ((3, 2, 4, 5), (6, 2, 4, 5), {"transBatchA": 1, "transBatchB": 1, "transB": 1}),
        ((5,), (2, 5, 3), {"transA": 1}),
    ],
)
def test_fused_matmul(random, left, right, attributes):
    check_reference("FusedMatMul", [normal(random, *left), normal(random, *right)], **attributes)


@pytest.mark.parametrize(
    ("activation", "values"), [("Tanh", []), ("LeakyRelu", [0.3]), ("Clip", [-1.0, 2.0]), ("HardSigmoid", [0.1, 0.4])]
)
def test_fused_convolution(random, activation, values):
    operands = [normal(random, 1, 4, 5, 6), *weights([normal(random, 6, 2, 3, 3), normal(random, 6)])]
    attributes = {"activation": activation} | ({"activation_params": values} if values else {})
    check_reference(
        "FusedConv", [*operands, normal(random, 1, 6, 3, 6)], group=2, pads=[1] * 4, strides=[2, 1], **attributes
    )


def test_fused_gemm(random):
    operands = [normal(random, 5, 3), *weights([normal(random, 4, 5), normal(random, 4)])]
    activation = {"activation": "Selu", "activation_alpha": 0.7, "activation_gamma": 1.5}
    check_reference("FusedGemm", operands, transA=1, transB=1, alpha=0.5, beta=2.0, **activation)


@pytest.mark.parametrize(
    ("op", "shapes", "attributes", "nodes"),
    [
        ("BiasAdd", [(2, 3, 8), (8,), (2, 3, 8)], {}, "y = Sum(x0, x1, x2)"),
        (
            "BiasSplitGelu",
            [(2, 3, 8), (8,)],
            {},
            "s = Add(x0, x1) l, r = Split<axis = 2, num_outputs = 2>(s) g = Gelu(r) y = Mul(l, g)",
        ),
        (
            "GemmFastGelu",
            [(2, 3, 8), (8, 5), (5,)],
            {},
            'p = MatMul(x0, x1) s = Add(p, x2) y = Gelu<approximate = "tanh">(s)',
        ),
        *(
            (
                "BiasSoftmax",
                [(2, 2, 5), bias],
                {"axis": 2, "is_inner_broadcast": inner},
                "s = Add(x0, x1) y = Softmax(s)",
            )
            for inner, bias in enumerate([(1, 2, 5), (2, 1, 5)])
        ),
        (
            "NhwcConv",
            [(2, 5, 6, 4), (6, 3, 2, 2), (6,)],
            {"group": 2, "strides": [2, 1]},
            """x = Transpose<perm = [0, 3, 1, 2]>(x0) w = Transpose<perm = [0, 3, 1, 2]>(x1)
            c = Conv<group = 2, strides = [2, 1]>(x, w, x2) y = Transpose<perm = [0, 2, 3, 1]>(c)""",
        ),
        (
            "GroupNorm",
            [(2, 6, 3, 4), (6,), (6,)],
            {"groups": 2, "activation": 0, "channels_last": 0, "epsilon": 0.5},
            "y = GroupNormalization<num_groups = 2, epsilon = 0.5>(x0, x1, x2)",
        ),
        (
            "SkipGroupNorm",
            [(2, 2, 4, 6), (6,), (6,), (2, 6), (6,)],
            {"groups": 3, "activation": 1},
            """axes = Constant<value_ints = [1, 2]>() skip = Unsqueeze(x3, axes) s = Sum(x0, skip, x4)
            x = Transpose<perm = [0, 3, 1, 2]>(s) n = GroupNormalization<num_groups = 3>(x, x1, x2)
            g = Sigmoid(n) m = Mul(n, g) y = Transpose<perm = [0, 2, 3, 1]>(m)""",
        ),
        ("MemcpyToHost", [(3,)], {"domain": ""}, "y = Identity(x0)"),
    ],
)
def test_operators_for_a_gpu(random, op, shapes, attributes, nodes):
    operands = [normal(random, *shape) for shape in shapes]
    check(op, operands, wanted=unfused(nodes, *operands), **attributes)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        ("QLinearAveragePool", {"kernel_shape": [3, 2], "pads": [1] * 4, "strides": [2, 1], "channels_last": 1}),
        ("QLinearGlobalAveragePool", {"channels_last": 1}),
        ("QLinearLeakyRelu", {"alpha": 0.3}),
        ("QLinearSoftmax", {"opset": 11, "axis": 2}),
        ("QLinearSoftmax", {"opset": 13, "axis": 1}),
    ],
)
def test_qlinear_operators(random, op, attributes):
    operands = [codes(random, 2, 5, 4, 3), *parameters(0.0173, 131), *parameters(0.0071, 90)]
    check(op, operands, tolerance=0, **attributes)


def test_qlinear_reduce_mean(random):
    x, nodes = codes(random, 2, 7, 3), "d = DequantizeLinear(x0, s, z) m = ReduceMean(d, a) y = QuantizeLinear(m, t)"
    wanted = unfused(nodes, x, s=np.float32(0.0173), z=np.uint8(31), a=np.int64([1]), t=np.float32(0.011))
    operands = [x, *parameters(0.0173, 31), *parameters(0.011, 0)]
    check("QLinearReduceMean", operands, wanted=wanted, tolerance=0, axes=[1], keepdims=1)


def test_qlinear_where(random):
    sides = [codes(random, 3, 4), *parameters(0.0173, 131), codes(random, 4), *parameters(0.031, 7)]
    check("QLinearWhere", [normal(random, 3, 1) > 0, *sides, *parameters(0.0291, 60)], tolerance=0)


def test_quantized_layers_with_channels_last(random):
    x, kernel = codes(random, 1, 6, 5, 4), [Weight(codes(random, 3, 4, 2, 2)), *parameters(0.0031, 128)]
    check("QLinearConv", [x, *parameters(0.0173, 131), *kernel, *parameters(0.021, 99)], channels_last=1, tolerance=0)
    check("NhwcMaxPool", [x], kernel_shape=[2, 3], strides=[2, 2], pads=[0, 1, 0, 1], tolerance=0)


@pytest.mark.parametrize("output", [[], parameters(0.0211, 99)])
def test_qgemm(random, output):
    columns = [Weight(codes(random, 4, 9, dtype=np.int8)), *parameters([1e-3, 2e-3, 3e-3, 4e-3], [0] * 4, np.int8)]
    operands = [codes(random, 9, 3), *parameters(0.0173, 131), *columns, Weight(np.int32([900, -7000, 0, 12]))]
    check_reference("QGemm", operands + output, transA=1, transB=1, alpha=0.7)


@pytest.mark.parametrize("scales", [(2,), (2, 32)])
def test_dynamic_quantize_lstm(random, scales):
    """Only ONNX Runtime rounds the hidden state, so this one gets its own at the start and takes one step."""
    matrices = weights([codes(random, 2, 6, 32), codes(random, 2, 8, 32), normal(random, 2, 64)])
    hidden = (np.append(codes(random, 2, 3, 7), np.full((2, 3, 1), 255), 2) / 255).astype(np.float32)
    quantization = [
        x for zero in (120, 131) for x in parameters(random.uniform(2e-3, 4e-3, scales), np.full(scales, zero))
    ]
    operands = [normal(random, 1, 3, 6), *matrices, None, hidden, normal(random, 2, 3, 8), None, *quantization]
    check_reference("DynamicQuantizeLSTM", operands, outputs=("y", "h", "c"), hidden_size=8, direction="bidirectional")


@pytest.mark.parametrize(
    ("kind", "rows", "n", "k", "block"), [(0, 1, 24, 64, 32), (1, 19, 5, 37, 16), (1, 2, 9, 32, 256)]
)
def test_matmul_bnb4(random, kind, rows, n, k, block):
    matrix = weights([codes(random, -(-n * k // 2)), random.uniform(1, 2, -(-n * k // block)).astype(np.float32)])
    limits = ["minimum" if rows == 2 else "device"]
    check("MatMulBnb4", [normal(random, rows, k), *matrix], K=k, N=n, block_size=block, quant_type=kind, limits=limits)


def test_bnb4_weights_stay_quantized(random):
    matrix = weights([codes(random, 256 * 128), normal(random, 1024)])
    model, inputs = one_node("MatMulBnb4", [normal(random, 3, 256), *matrix], K=256, N=256, block_size=64, quant_type=1)
    session = hekla.Session(model.SerializeToString(), device=device())
    session.run(inputs)
    assert session.statistics().weight_bytes <= 1.05 * sum(x.array.nbytes for x in matrix)


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("Attention", 3, {"do_rotary": 1}, '"do_rotary" of Attention is supported only with its default'),
        ("Attention", 7, {}, "input 6 of Attention is not supported"),
        ("FusedConv", 2, {"activation": "Mish"}, '"activation" cannot be "Mish"'),
        ("FusedConv", 2, {"activation": "Clip"}, "Clip needs 2 activation_params, not 0"),
        ("GroupNorm", 3, {"activation": 2}, '"activation" cannot be 2'),
        ("MatMulBnb4", 3, {"block_size": 64, "quant_type": 2}, '"quant_type" cannot be 2'),
        ("QLinearConcat", 5, {"novelty": 1}, '"novelty" of QLinearConcat is not supported'),
    ],
)
def test_check_refuses_what_hekla_lacks(command, op, inputs, attributes, message):
    model, _ = one_node(op, [np.zeros(1, np.float32)] * inputs, **attributes)
    assert message in command.refuse("check", command.save(model))
