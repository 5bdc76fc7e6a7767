"""Each of GGUF's block formats, against the `gguf` package's decoding."""

import gguf
import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from small_models import device

import hekla

FORMATS = ["Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q8_0", "Q2_K", "Q3_K", "Q4_K", "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS", "MXFP4"]
ROWS = 37


def decode(name, blocks):
    if name in gguf.GGMLQuantizationType.__members__:
        with np.errstate(all="ignore"):
            return gguf.dequantize(blocks, gguf.GGMLQuantizationType[name])
    # Before 0.18 the package lacks MXFP4.
    codes = np.hstack([blocks[:, 1:] & 15, blocks[:, 1:] >> 4]).view(ml_dtypes.float4_e2m1fn)
    with np.errstate(over="ignore"):
        return np.ldexp(codes.astype(np.float32), blocks[:, :1].astype(int) - 127)


def random_weight(name):
    """Rows of any bytes whose values are neither huge nor tiny. Blocks of 32 do not come in whole eights."""
    size, length = (32, 17) if name == "MXFP4" else gguf.GGML_QUANT_SIZES[gguf.GGMLQuantizationType[name]]
    blocks = np.random.default_rng(0).integers(256, size=(40 * ROWS * 3, length), dtype=np.uint8)
    values = decode(name, blocks)
    largest = np.abs(values).max(1)
    kept = np.flatnonzero((largest > 1e-3) & (largest < 100))[: ROWS * 3]
    return blocks[kept].reshape(ROWS, 3 * length), values[kept].reshape(ROWS, 3 * size)


def model_of(name, blocks, graph):
    header = '<ir_version: 10, opset_import: ["": 21, "hekla": 1]>'
    model = onnx.parser.parse_model(header + graph.replace("{", f'{{ w = hekla.DequantizeBlocks<format = "{name}">(b)'))
    model.graph.initializer.append(numpy_helper.from_array(blocks, "b"))
    return model.SerializeToString()


READERS = """g (int64[?] i, float[?, ?] x) => (float[?, ?] rows, float[?, ?] y) {
    rows = Gather(w, i)  t = Transpose(w)  y = MatMul(x, t)
}"""


@pytest.mark.parametrize("name", FORMATS)
def test_values_are_unchanged_and_stay_quantized(name):
    blocks, values = random_weight(name)
    order = np.random.default_rng(1).permutation(ROWS)
    # One row and many have kernels of their own, which read runs of different lengths.
    for place, count in [("reference", 1), (device(), 1), (device("minimum"), 20)]:
        x = np.random.default_rng(2).standard_normal((count, values.shape[1]), np.float32)
        session = hekla.Session(model_of(name, blocks, READERS), device=place)
        outputs = session.run({"i": order, "x": x})
        np.testing.assert_array_equal(outputs["rows"], values[order])
        np.testing.assert_allclose(outputs["y"], x @ values.T, rtol=0, atol=1e-5 * np.abs(x @ values.T).max())
        if place != "reference":
            assert blocks.size <= session.statistics().weight_bytes <= 1.05 * blocks.size + 1024


@pytest.mark.parametrize(
    ("name", "blocks", "message"),
    [
        ("IQ2_S", np.zeros((2, 82), np.uint8), 'there is no block format "IQ2_S"'),
        ("Q4_0", np.zeros((2, 20), np.uint8), r"rows of Q4_0 are uint8 in multiples of 18, not uint8 \[2, 20\]"),
        ("Q4_0", np.zeros((2, 18), np.int8), "not int8"),
    ],
)
def test_refusals(name, blocks, message):
    with pytest.raises(hekla.Error, match=message):
        hekla.Session(model_of(name, blocks, "g () => (float[?, ?] w) { }"), device="reference").run({})


def test_a_weight_that_reaches_the_device_in_pieces():
    """Its 72 MB are more than one upload holds."""
    blocks, values = random_weight("Q8_0")
    order = np.random.default_rng(1).integers(ROWS, size=700_000)
    graph = "g (int64[?] i) => (float[?, ?] rows) { rows = Gather(w, i) }"
    chosen = np.r_[0:700_000:997, 657_900:657_960, -1]
    rows = hekla.Session(model_of("Q8_0", blocks[order], graph), device=device()).run({"i": chosen})["rows"]
    np.testing.assert_array_equal(rows, values[order[chosen]])
