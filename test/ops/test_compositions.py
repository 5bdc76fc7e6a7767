"""Operators that are long compositions, on the device, against ONNX Runtime and NumPy."""

import numpy as np
import onnx
import onnxruntime
import pytest
from numpy.testing import assert_allclose, assert_array_equal

RANDOM = np.random.default_rng(0)


def run(command, graph, **inputs):
    np.savez(command.folder / "in.npz", **inputs)
    command.succeed("run", command.save(graph), "-i", "in.npz", "-o", "out.npz")
    with np.load(command.folder / "out.npz") as archive:
        return dict(archive)


def agree_with_onnx_runtime(command, graph, **inputs):
    outputs = run(command, graph, **inputs)
    session = onnxruntime.InferenceSession(command.folder / "model.onnx")
    for got, expected in zip(outputs.values(), session.run(list(outputs), inputs), strict=True):
        assert_array_equal(got, expected, strict=True)


def refusal(command, graph, **inputs):
    np.savez(command.folder / "in.npz", **inputs)
    return command.refuse("run", command.save(graph), "-i", "in.npz", "-o", "out", "--device", "reference")


@pytest.mark.parametrize(
    ("x", "axis"),
    [
        (np.float32([[2, np.nan, -0.0, 2], [0, np.nan, -np.inf, 1]]), None),
        (np.float32(RANDOM.integers(0, 2, (5, 70, 1))), 1),
        (np.float32([]), None),
    ],
)
def test_unique(command, x, axis):
    node = f"y, first, inverse, counts = Unique{'' if axis is None else f'<axis = {axis}>'}(x)"
    got = run(command, f"g (float[] x) => (float[] y, int64[] first, int64[] inverse, int64[] counts) {{{node}}}", x=x)
    y, first, inverse, counts = np.unique(x, True, True, True, axis)
    for name, expected in {"y": y, "first": first, "inverse": inverse.ravel(), "counts": counts}.items():
        assert_array_equal(got[name], expected, strict=True)


def test_determinant_pivots_and_meets_singular_matrices(command):
    x = RANDOM.standard_normal((2, 2, 5, 5), np.float32)
    x[0, 0] = np.eye(5)[[1, 0, 3, 4, 2]]
    x[0, 1, :, 1] = 0
    x[1, 0, 0, 0] = 1e-12
    got = run(command, "g (float[] x) => (float[] y) { y = Det(x) }", x=x)["y"]
    assert_allclose(got, np.linalg.det(x), rtol=1e-4, strict=True)


UNPOOL = """
g (float[] x) => (float[] y) {
  maxima, places = MaxPool<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 0]>(x)
  shape = Shape(x)
  y = MaxUnpool<kernel_shape = [3, 2], strides = [2, 2], pads = [1, 0, 1, 0]>(maxima, places, shape)
}"""


def test_unpooling(command):
    x = RANDOM.standard_normal((2, 3, 7, 5), np.float32)
    agree_with_onnx_runtime(command, UNPOOL, x=x[..., :4].copy())
    assert "leaves open" in refusal(command, UNPOOL, x=x)


def test_window_wider_than_its_padded_input(command):
    graph = """g (float[] x) => (float[] y, int64[] places, float[] z) {
      y, places = MaxPool<kernel_shape = [2, 5], strides = [1, 2], pads = [0, 1, 0, 0]>(x)
      z = AveragePool<kernel_shape = [4, 1]>(x)
    }"""
    shapes = {name: y.shape for name, y in run(command, graph, x=np.ones((1, 2, 3, 2))).items()}
    assert shapes == {"y": (1, 2, 2, 0), "places": (1, 2, 2, 0), "z": (1, 2, 0, 2)}
    assert "does not fit in an input of shape [1, 2, 3, 1]" in refusal(command, graph, x=np.ones((1, 2, 3, 1)))


def test_maxima_of_regions(command):
    graph = "g (float[] x, float[] r) => (float[] y) { y = MaxRoiPool<pooled_shape=[3, 7], spatial_scale=0.5>(x, r) }"
    regions = np.column_stack([RANDOM.integers(0, 2, 60), RANDOM.integers(-9, 45, (60, 4))]).astype(np.float32)
    regions[0] = [1, 0, 0, 36, 14]
    agree_with_onnx_runtime(command, graph, x=RANDOM.standard_normal((2, 3, 8, 19), np.float32), r=regions)


def test_multinomial_follows_its_logits(command):
    graph = "g (float[] x) => (int64[] y) { y = Multinomial<sample_size = 20000, seed = 1.0, dtype = 7>(x) }"
    probabilities = np.float32([[0.1, 0.2, 0, 0.7], [0.97, 0.01, 0.02, 0]])
    with np.errstate(divide="ignore"):
        drawn = run(command, graph, x=np.log(probabilities) + 50)["y"]
    shares = np.array([np.bincount(row, minlength=4) for row in drawn]) / 20000
    assert_allclose(shares, probabilities, atol=0.012)
    assert_array_equal(shares == 0, probabilities == 0)


@pytest.mark.parametrize("mode", ["IDF", "TFIDF"])
def test_weighted_ngrams(command, mode):
    graph = f"""g (int64[] x) => (float[] y) {{
      y = TfIdfVectorizer<mode = "{mode}", min_gram_length = 1, max_gram_length = 3, max_skip_count = 2,
                          pool_int64s = [0, 2, 1, 1, 2, 0, 0, 1, 2], ngram_counts = [0, 2, 6],
                          ngram_indexes = [3, 0, 4, 1, 2], weights = [0.5, 2.0, 3.0, 4.0, 0.25]>(x)
    }}"""
    agree_with_onnx_runtime(command, graph, x=RANDOM.integers(0, 3, (4, 12)))


def test_mapping_a_body_whose_shapes_depend_on_data(command):
    graph = """g (float[3, 4] x, float[1] shift) => (int64[2, n] y, float[3, 4] z) {
      rows = SplitToSequence(x)
      places, moved = SequenceMap<body = b (float[1, 4] row, float[1] by) => (int64[2, k] found, float[1, 4] sum) {
        sum = Add(row, by)
        found = NonZero(sum)
      }>(rows, shift)
      y = ConcatFromSequence<axis = 1>(places)
      z = ConcatFromSequence<axis = 0>(moved)
    }"""
    agree_with_onnx_runtime(command, graph, x=np.float32(RANDOM.integers(0, 3, (3, 4))), shift=np.float32([-1]))


def test_optionals(command):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18]>
    g (float[2] x) => (float[2] y, bool full, bool bare, bool listed) {
      some = Optional(x)
      none = Optional()
      list = SequenceEmpty()
      some_list = Optional(list)
      y = OptionalGetElement(some)
      full = OptionalHasElement(some)
      bare = OptionalHasElement(none)
      listed = OptionalHasElement(some_list)
    }""")
    element = onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, [2])
    model.graph.node[1].attribute.append(onnx.helper.make_attribute("type", element))
    got = run(command, model, x=np.float32([1, 2]))
    assert {name: y.tolist() for name, y in got.items()} == {"y": [1, 2], "full": True, "bare": False, "listed": True}
    model.graph.node[4].input[0] = "none"
    assert "the optional is empty" in refusal(command, model, x=np.float32([1, 2]))
