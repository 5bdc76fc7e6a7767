"""A float64, or an integer that a float32 cannot hold, is never narrowed unless the precision allows it."""

import numpy as np
import onnx
import onnx.reference
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from small_models import model_of, need_doubles, run

import hekla

RANDOM = np.random.default_rng(5)
LAST = {"last": np.int64([-1])}
ADVICE = "--precision fp32 allows narrowing"


def normal(*shape):
    return RANDOM.standard_normal(shape)


# The nodes, their inputs and their constants.
COMPUTED = {
    "timestamps": ("y = Sub(x, start)", {"x": 1.7e9 + normal(9)}, {"start": np.array(1.7e9 + 0.1)}),
    "whole parts": ("whole = Floor(x)  y = Cast<to = 7>(whole)", {"x": 1e13 * normal(9)}, {}),
    "close comparisons": ("y = Less(x, one)", {"x": 1 + 1e-12 * normal(600)}, {"one": np.array(1.0)}),
    "large integers": ("y = Cast<to = 11>(x)", {"x": RANDOM.integers(2**53, size=9)}, {}),
    "a long mean": ("y = ReduceMean(x, last)", {"x": 1 + normal(2, 40001)}, LAST),
    "close maxima": ("y = ArgMax<axis = 1>(x)", {"x": 1 + 1e-12 * normal(3, 50)}, {}),
    "a sort": ("top, y = TopK(x, k)", {"x": 1 + 1e-12 * normal(2, 50)}, {"k": np.int64([9])}),
    "a scan": ("y = CumSum(x, axis)", {"x": normal(2, 300)}, {"axis": np.array(1)}),
    "a batched matmul": ("y = MatMul(a, b)", {"a": normal(2, 5, 33), "b": normal(2, 33, 7)}, {}),
    "a layer": (
        "y = Gemm<alpha = 0.5, transB = 1>(x, w, b)",
        {"x": normal(6, 64)},
        {"w": normal(9, 64), "b": normal(9)},
    ),
    "groups": ("y = Conv<group = 2, pads = [1, 0, 2, 1]>(x, w)", {"x": normal(2, 6, 7, 5)}, {"w": normal(4, 3, 3, 2)}),
    "depthwise": ("y = Conv<group = 4>(x, w)", {"x": normal(1, 4, 7, 5)}, {"w": normal(4, 1, 3, 3)}),
    "transposed": ("y = ConvTranspose<strides = [2]>(x, w)", {"x": normal(1, 3, 5)}, {"w": normal(3, 2, 3)}),
    "a pool": ("y = AveragePool<kernel_shape = [2, 3]>(x)", {"x": normal(1, 3, 5, 6)}, {}),
    "attention": (
        "scores = MatMul(q, k)  weights = Softmax(scores)  y = MatMul(weights, v)",
        {"q": normal(2, 5, 8), "k": normal(2, 8, 6), "v": normal(2, 6, 8)},
        {},
    ),
    "a written-out norm": (
        """square = Mul(x, x)  mean = ReduceMean(square, last)  safe = Add(mean, small)  root = Sqrt(safe)
           y = Div(x, root)""",
        {"x": normal(3, 20)},
        LAST | {"small": np.array(1e-6)},
    ),
    "a batch norm": (
        "y = BatchNormalization<epsilon = 0.25>(x, scale, shift, mean, variance)",
        {"x": normal(2, 3, 4)},
        {"scale": normal(3), "shift": normal(3), "mean": normal(3), "variance": normal(3) ** 2},
    ),
    "a unit length": ("y = LpNormalization(x)", {"x": normal(3, 9)}, {}),
    "a determinant": ("y = Det(x)", {"x": normal(2, 3, 3)}, {}),
    "a transform": ("y = DFT(x)", {"x": normal(2, 12, 2)}, {}),
    "interpolation": ('y = Resize<mode = "linear">(x, , , sizes)', {"x": normal(4, 5)}, {"sizes": np.int64([4, 15])}),
}

MOVED = {
    "gather": ("y = Gather(x, at)", {"x": normal(5, 3), "at": np.int64([4, 0, 1])}, {}),
    "concat": ("t = Transpose(x)  y = Concat<axis = 1>(t, w)", {"x": 1e300 * normal(40, 36)}, {"w": normal(36, 2)}),
    "pad": ("y = Pad(x, pads, filler)", {"x": normal(5)}, {"pads": np.int64([1, 2]), "filler": np.array(0.1)}),
    "where": ("y = Where(c, x, other)", {"c": normal(9) > 0, "x": normal(9)}, {"other": np.array(0.1)}),
    "scatter": ("y = ScatterElements(x, at, new)", {"x": normal(5), "at": np.int64([3, 0]), "new": normal(2)}, {}),
    "casts between floats": ("s = Cast<to = 1>(x)  t = Neg(s)  y = Cast<to = 11>(t)", {"x": normal(9)}, {}),
    "folding": (
        "table = Mul(rows, columns)  y = Gather(table, at)",
        {"at": np.int64([99, 3])},
        {"rows": normal(100, 1), "columns": normal(100)},
    ),
}


def expected_of(nodes, inputs, constants):
    return onnx.reference.ReferenceEvaluator(onnx.load_from_string(model_of(nodes, inputs, constants))).run(
        None, inputs
    )[0]


@pytest.mark.parametrize("name", COMPUTED)
def test_doubles_are_computed_as_doubles(name):
    need_doubles()
    assert_allclose(run(*COMPUTED[name]), expected_of(*COMPUTED[name]), 1e-15, 1e-13, strict=True)


@pytest.mark.parametrize("name", COMPUTED)
def test_a_device_without_doubles_refuses_them(name):
    with pytest.raises(hekla.UnsupportedError, match=rf'node "\w+" \(\w+\): it computes in float64.*{ADVICE}'):
        run(*COMPUTED[name], limits="minimum")


@pytest.mark.parametrize(("limits", "precision"), [("minimum", "fp32"), ("device", "fp16")])
@pytest.mark.parametrize("name", ["a layer", "attention"])
def test_a_precision_allows_narrowing(name, limits, precision):
    got = run(*COMPUTED[name], limits=limits, precision=precision)
    assert_allclose(got, expected_of(*COMPUTED[name]), 1e-4, 1e-5, strict=True)


@pytest.mark.parametrize("limits", ["device", "minimum"])
@pytest.mark.parametrize("name", MOVED)
def test_doubles_are_moved_exactly_on_any_device(name, limits):
    assert_array_equal(run(*MOVED[name], limits=limits, storage="image"), expected_of(*MOVED[name]), strict=True)


def test_an_operator_without_doubles_refuses_them():
    inputs = {"x": normal(1, 2, 6, 6), "boxes": np.float64([[0, 0, 4, 4]]), "images": np.int64([0])}
    with pytest.raises(hekla.UnsupportedError, match=rf'"y" \(RoiAlign\): Hekla cannot compute.*{ADVICE}'):
        run("y = RoiAlign(x, boxes, images)", inputs)
    assert run("y = RoiAlign(x, boxes, images)", inputs, precision="fp32").shape == (1, 2, 1, 1)


ODD = 2**24 + 1


@pytest.mark.parametrize(
    ("nodes", "inputs", "expected"),
    [
        ("y = Gemm<alpha = 3.0>(a, b)", {"a": np.int64([[2**60 + 1]]), "b": np.int64([[1]])}, [[3 * 2**60 + 3]]),
        ("y = Gemm<alpha = 0.5>(a, b)", {"a": np.int32([[ODD]]), "b": np.int32([[2]])}, [[ODD]]),
        ("y = Shrink<bias = 2.0>(x)", {"x": np.int64([2**60 + 1, 0, -ODD])}, [2**60 - 1, 0, 2 - ODD]),
        ("y = Shrink<bias = 1.5>(x)", {"x": np.int32([ODD + 2, 0])}, [ODD, 0]),
        ("y = ReduceL2(x)", {"x": np.int64([3 * ODD, 4 * ODD])}, [5 * ODD]),
        ("y = ReduceLogSumExp(x)", {"x": np.int32([ODD, 5])}, [ODD]),
        ("y = Pow(x, e)", {"x": np.int64([ODD**2, 81, 3]), "e": np.float32([0.5, 0.75, 39])}, [ODD, 27, 3**39]),
        (
            """sizes = Constant<value_ints = [3]>()
               y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, , , sizes)""",
            {"x": np.int32([ODD, ODD + 4])},
            [ODD, ODD + 2, ODD + 4],
        ),
    ],
)
def test_large_integers_stay_exact(nodes, inputs, expected):
    need_doubles()
    assert run(nodes, inputs).tolist() == expected


def test_roots_of_squares_are_whole():
    need_doubles()
    roots = np.random.default_rng(6).integers(1, 2**26, 2001)
    assert_array_equal(run("y = Pow(x, e)", {"x": roots**2}, {"e": np.float32([0.5])}), roots)
