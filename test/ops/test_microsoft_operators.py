"""ONNX Runtime's own operators, against ONNX Runtime."""

import ml_dtypes
import numpy as np
import pytest
from single_nodes import Weight, check, normal, one_node, oracle, weights
from small_models import device

import hekla


@pytest.fixture
def random():
    return np.random.default_rng(1)


def packed(codes, bits):
    each = 8 // bits
    padded = np.pad(codes, [(0, 0)] * (codes.ndim - 1) + [(0, -codes.shape[-1] % each)])
    return (padded.reshape(*codes.shape[:-1], -1, each) << np.arange(0, 8, bits)).sum(-1).astype(np.uint8)


def quantized(random, rows, columns, bits, block, zeros=None, dtype=np.float32):
    """Codes, scales and zero points, as MatMulNBits takes them."""
    blocks = -(-columns // block)
    points = random.integers(0, 1 << bits, (*rows, blocks))
    return (
        packed(random.integers(0, 1 << bits, (*rows, blocks, block)), bits),
        (random.uniform(0.2, 0.4, (*rows, blocks)) / (1 << bits)).astype(dtype),
        {None: None, "packed": packed(points, bits), "float": (points + 0.25).astype(dtype)}[zeros],
    )


@pytest.mark.parametrize(
    ("bits", "block", "zeros", "k", "rows", "dtype"),
    [
        (4, 32, None, 256, 1, np.float32),
        (4, 32, None, 96, 3, np.float16),
        (4, 16, "packed", 80, 1, np.float16),
        (4, 128, "packed", 200, 21, np.float32),
        (4, 64, "float", 128, 2, np.float32),
        (4, 256, None, 512, 9, np.float32),
        (8, 32, None, 96, 1, np.float16),
        (8, 64, "packed", 100, 18, np.float32),
        (2, 32, None, 128, 1, np.float32),
        (2, 16, "packed", 80, 19, np.float32),
    ],
)
def test_matmul_n_bits(random, bits, block, zeros, k, rows, dtype):
    matrix = quantized(random, (37,), k, bits, block, zeros, dtype)
    x, bias = normal(random, 1, rows, k).astype(dtype), normal(random, 37).astype(dtype)
    attributes = {"K": k, "N": 37, "bits": bits, "block_size": block}
    # ONNX Runtime 1.26 misreads a bias of halves.
    product = oracle(*one_node("MatMulNBits", [x, *weights(matrix)], **attributes))["y"]
    tolerance = 2e-3 if dtype == np.float16 else 2e-5
    check(
        "MatMulNBits",
        [x, *weights([*matrix, None, bias])],
        wanted={"y": product + bias},
        tolerance=tolerance,
        **attributes,
    )


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_matmul_n_bits_holds_what_the_file_does(random, bits):
    matrix = quantized(random, (64,), 256, bits, 32, "packed", np.float16)
    operands = [normal(random, 1, 256).astype(np.float16), *weights(matrix)]
    model, inputs = one_node("MatMulNBits", operands, K=256, N=64, bits=bits, block_size=32)
    session = hekla.Session(model.SerializeToString(), device=device())
    session.run(inputs)
    assert 1 <= session.statistics().weight_bytes / sum(x.nbytes for x in matrix) <= 1.05


def test_matmul_n_bits_with_weights_as_inputs(random):
    check(
        "MatMulNBits", [normal(random, 2, 48), *quantized(random, (5,), 48, 4, 16, "packed")], K=48, N=5, block_size=16
    )


@pytest.mark.parametrize("even", [True, False])
def test_matmul_n_bits_with_g_idx(random, even):
    blocks = random.permutation(128) // 32 if even else random.integers(0, 4, 128)
    x, points = normal(random, 3, 128), random.integers(0, 16, (8, 4))
    codes, scales, _ = quantized(random, (8,), 128, 4, 32)
    attributes = {"K": 128, "N": 8, "bits": 4, "block_size": 32}

    def operands(zeros):
        return [x, *weights([codes, scales, zeros, np.int32(blocks)])]

    check("MatMulNBits", operands(None), **attributes)
    # ONNX Runtime 1.26 misreads packed zero points under g_idx.
    dense = np.stack([codes & 15, codes >> 4], -1).reshape(8, 128) - points[:, blocks]
    wanted = {"y": x @ (np.float32(dense) * scales[:, blocks]).T}
    check("MatMulNBits", operands(packed(points, 4)), wanted=wanted, **attributes)


@pytest.mark.parametrize(("bits", "zeros"), [(4, None), (4, "packed"), (8, None), (8, "packed")])
def test_gather_from_bytes(random, bits, zeros):
    codes, scales, points = weights(quantized(random, (11,), 64, bits, 32, zeros))
    codes.array = codes.array.reshape(11, -1)
    check("GatherBlockQuantized", [codes, np.int64([[3, -1, 0]]), scales, points], bits=bits, block_size=32)


@pytest.mark.parametrize(("dtype", "axis", "zeros"), [("int4", 0, False), ("uint4", 0, False), ("uint4", 1, True)])
def test_gather_from_nibbles(random, dtype, axis, zeros):
    def nibbles(*shape):
        return Weight(random.integers(0, 16, shape).astype(getattr(ml_dtypes, dtype)))

    operands = [nibbles(300, 64), np.int32([7, 2]), Weight(normal(random, 300, 4)), nibbles(300, 4) if zeros else None]
    check("GatherBlockQuantized", operands, gather_axis=axis, quantize_axis=1, block_size=16)


def test_norms(random):
    x, skip = normal(random, 2, 3, 24), normal(random, 1, 3, 24)
    gamma, beta, bias = weights(normal(random, 3, 24))
    check("SimplifiedLayerNormalization", [x, gamma], domain="", epsilon=0.1)
    check("SkipSimplifiedLayerNormalization", [x, skip, gamma, bias], ("y", "", "", "sum"), epsilon=0.1)
    check("SkipLayerNormalization", [x, skip, gamma, beta, bias], ("y", "", "", "sum"))


def test_activations(random):
    check("FastGelu", [normal(random, 3, 8), normal(random, 8)])
    check("Gelu", [normal(random, 3, 8)])
    check("QuickGelu", [normal(random, 3, 8)], alpha=1.3)


def angles(random, pairs):
    turns = normal(random, 40, pairs)
    return weights([np.cos(turns), np.sin(turns)])


@pytest.mark.parametrize(
    ("shape", "positions", "pairs", "attributes"),
    [
        ((2, 3, 32), [[4, 0, 9], [1, 2, 3]], 8, {}),
        ((2, 3, 32), [5], 4, {"num_heads": 2, "rotary_embedding_dim": 8, "interleaved": 1}),
        ((1, 2, 3, 16), [[7, 8, 9]], 8, {}),
    ],
)
def test_rotary_embedding(random, shape, positions, pairs, attributes):
    check("RotaryEmbedding", [normal(random, *shape), np.int64(positions), *angles(random, pairs)], **attributes)


@pytest.mark.parametrize(
    ("tokens", "past", "lengths", "extras", "attributes"),
    [
        (5, 0, [5, 5], "", {}),
        (5, 12, [5, 3], "packed", {"do_rotary": 1}),
        (1, 6, [7, 4], "", {"do_rotary": 1, "rotary_interleaved": 1, "scale": 0.5}),
        (1, 12, [9, 2], "packed sinks", {"local_window_size": 3}),
        (4, 5, [9], "", {"do_rotary": 1, "local_window_size": 4, "softcap": 1.5}),
        (3, 5, [8], "bias positions", {"do_rotary": 1, "smooth_softmax": 1}),
    ],
)
def test_group_query_attention(random, tokens, past, lengths, extras, attributes):
    batch, total = len(lengths), max(lengths)
    projections = [normal(random, batch, tokens, heads * 32) for heads in (4, 2, 2)]
    operands = [
        *([np.concatenate(projections, 2), None, None] if "packed" in extras else projections),
        *normal(random, 2, batch, 2, past, 32),
        np.int32(lengths) - 1,
        np.array(total, np.int32),
        *(angles(random, 8) if "do_rotary" in attributes else [None, None]),
        np.int64([[20, 7, 9]]) if "positions" in extras else None,
        normal(random, 1, 4, tokens, total) if "bias" in extras else None,
        Weight(normal(random, 4)) if "sinks" in extras else None,
    ]
    # What a prompt's padding gives means nothing.
    padded = min(lengths) < tokens
    outputs, seen = ("y", "keys", "values"), np.s_[:, : min(lengths)]
    model, inputs = one_node("GroupQueryAttention", operands, outputs, num_heads=4, kv_num_heads=2, **attributes)
    wanted = oracle(model, inputs)
    outputs = ("y", "", "values") if padded else outputs
    check("GroupQueryAttention", operands, outputs, num_heads=4, kv_num_heads=2, wanted=wanted, seen=seen, **attributes)


def test_group_query_attention_with_norms(random):
    """The oracle gets them applied already."""
    parts, gains = [normal(random, 1, 3, heads, 32) for heads in (4, 2, 2)], normal(random, 2, 32)
    normed = [x * gain / np.sqrt((x * x).mean(-1, keepdims=True) + 0.25) for x, gain in zip(parts, gains, strict=False)]
    rest = [*np.zeros((2, 1, 2, 0, 32), np.float32), np.int32([2]), np.array(3, np.int32), *angles(random, 16)]
    form = {"outputs": ("y", "keys", "values"), "num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    wanted = oracle(*one_node("GroupQueryAttention", [x.reshape(1, 3, -1) for x in (*normed, parts[2])] + rest, **form))
    operands = [x.reshape(1, 3, -1) for x in parts] + rest + [None] * 5 + weights(gains)
    check("GroupQueryAttention", operands, wanted=wanted, qk_norm_epsilon=0.25, **form)


@pytest.mark.parametrize("capacity", [3, 5])
def test_a_cache_of_a_windows_size(random, capacity):
    """The oracle has the whole sequence at once. Its version may be one without such a cache."""
    parts, tables = [normal(random, 1, 14, heads * 32) for heads in (4, 2, 2)], angles(random, 16)
    attributes = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "local_window_size": 3}

    def step(first, end, caches, **more):
        operands = [*(x[:, first:end] for x in parts), *caches, np.int32([end - 1]), np.array(end, np.int32), *tables]
        return one_node("GroupQueryAttention", operands, ("y", "keys", "values"), **attributes, **more)

    wanted = oracle(*step(0, 14, np.zeros((2, 1, 2, 0, 32), np.float32)))
    caches = np.full((2, 1, 2, capacity, 32), np.nan, np.float32)
    for first, end, held in [(0, 2, 2), (2, 3, 3), (3, 11, 5), (11, 12, 3), (12, 14, 5)]:
        model, inputs = step(first, end, caches, sliding_window_cache=1)
        y, *caches = hekla.Session(model.SerializeToString(), device="reference").run(inputs).values()
        np.testing.assert_allclose(y, wanted["y"][:, first:end], atol=1e-5)
        held = min(held, capacity)
        np.testing.assert_allclose(caches[0][:, :, :held], wanted["keys"][:, :, end - held : end], atol=1e-5)


@pytest.mark.parametrize(
    ("keys", "past", "mask", "attributes"),
    [
        (5, 0, None, {"scale": 0.3}),
        (5, 0, [5, 2], {}),
        (3, 4, [[1, 1, 1, 1, 1, 1, 1], [0, 0, 1, 1, 1, 0, 1]], {"mask_filter_value": -3.0}),
        (3, 4, None, {"unidirectional": 1}),
        (3, 0, None, {"unidirectional": 1}),
    ],
)
def test_multi_head_attention(random, keys, past, mask, attributes):
    operands = [
        normal(random, 2, 3, 32),
        *normal(random, 2, 2, keys, 32),
        Weight(normal(random, 96)),
        None if mask is None else np.int32(mask),
        normal(random, 2, 4, 3, past + keys),
        *(normal(random, 2, 2, 4, past, 8) if past else []),
    ]
    check("MultiHeadAttention", operands, ("y", "keys", "values") if past else ("y",), num_heads=4, **attributes)


def test_multi_head_attention_in_other_layouts(random):
    parts = normal(random, 2, 3, 4, 3, 8)
    q, k, v = (parts[:, :, :, index].reshape(2, 3, 32) for index in range(3))
    wanted = oracle(*one_node("MultiHeadAttention", [q, k, v], num_heads=4))
    by_head = [x.reshape(2, 3, 4, 8).swapaxes(1, 2).copy() for x in (k, v)]
    for operands in ([parts], [q, parts[:, :, :, 1:].copy()], [q, *by_head]):
        check("MultiHeadAttention", operands, num_heads=4, wanted=wanted)


SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "activation_alpha": 1.702,
    "activation_beta": 1.0,
    "swiglu_limit": 0.7,
}


@pytest.mark.parametrize(
    ("attributes", "normalized"),
    [(SWIGLU, 1), ({}, 0), ({"activation_type": "gelu"}, 0), ({"activation_type": "silu"}, 1)],
)
def test_moe(random, attributes, normalized):
    rows = 96 if attributes is SWIGLU else 48
    layers = [
        normal(random, 5, rows, 32) / 6,
        normal(random, 5, rows),
        normal(random, 5, 32, 48),
        normal(random, 5, 32),
    ]
    operands = [normal(random, 2, 3, 32), normal(random, 6, 5), *weights(layers)]
    check("MoE", operands, k=2, normalize_routing_weights=normalized, **attributes)


def test_moe_with_a_third_layer(random):
    """ONNX Runtime has that only on CUDA, so it gets the same weights interleaved."""
    gate, up, down = normal(random, 4, 48, 32) / 6, normal(random, 4, 48, 32), normal(random, 4, 32, 48)
    inputs = [normal(random, 3, 32), normal(random, 3, 4)]
    fused = np.stack([gate, up], 2).reshape(4, 96, 32)
    swiglu = SWIGLU | {"activation_alpha": 1.0, "activation_beta": 0.0, "swiglu_limit": 1e9}
    wanted = oracle(*one_node("MoE", inputs + weights([fused, None, down]), k=2, **swiglu))
    check("MoE", inputs + weights([gate, None, down, None, up]), k=2, activation_type="silu", wanted=wanted)


@pytest.mark.parametrize(("bits", "block", "zeros"), [(4, 0, None), (8, 0, None), (4, 32, None), (4, 16, "packed")])
def test_quantized_moe(random, bits, block, zeros):
    def layer(rows, columns):
        codes, scales, points = quantized(random, (5, rows), columns, bits, block or columns, zeros)
        return weights(
            [codes.reshape(5, rows, -1), scales if block else scales[..., 0], normal(random, 5, rows), points]
        )

    first, second = layer(192, 64), layer(64, 96)
    operands = [normal(random, 3, 64), normal(random, 3, 5), *first[:3], *second[:3], *[None] * 3, first[3], second[3]]
    attributes = SWIGLU | ({"block_size": block} if block else {})
    check("QMoE", operands, k=2, expert_weight_bits=bits, normalize_routing_weights=1, **attributes)


def test_experts_that_are_prepacked_for_cuda_are_refused(command, random):
    first, second = np.zeros((5, 64, 96), np.uint8), np.zeros((5, 96, 32), np.uint8)
    layers = weights([first, normal(random, 5, 192), None, second, normal(random, 5, 64)])
    model, _ = one_node("QMoE", [normal(random, 3, 64), normal(random, 3, 5), *layers], **SWIGLU)
    assert "prepacked for CUDA" in command.refuse("check", command.save(model))


@pytest.mark.parametrize(
    ("op", "inputs", "attributes", "message"),
    [
        ("MatMulNBits", 3, {"block_size": 32, "bits": 3}, '"bits" must be 2, 4 or 8, not 3'),
        ("MatMulNBits", 3, {"block_size": 32, "weight_prepacked": 1}, '"weight_prepacked" of MatMulNBits is supported'),
        ("GroupQueryAttention", 7, {"k_quant_type": "PER_TENSOR"}, '"k_quant_type" of GroupQueryAttention'),
        ("GroupQueryAttention", 7, {"novelty": 1}, '"novelty" of GroupQueryAttention is not supported'),
        ("GroupQueryAttention", 13, {}, "input 12 of GroupQueryAttention is not supported"),
        ("MultiHeadAttention", 9, {}, "input 8 of MultiHeadAttention is not supported"),
        ("QMoE", 7, {"use_sparse_mixer": 1}, '"use_sparse_mixer" of QMoE'),
    ],
)
def test_check_refuses_what_hekla_lacks(command, op, inputs, attributes, message):
    model, _ = one_node(op, [np.zeros(1, np.float32)] * inputs, **attributes)
    assert message in command.refuse("check", command.save(model))
