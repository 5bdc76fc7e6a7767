"""Under fp16, what halves would spoil stays in fp32, even where it lies between two matmuls."""

import numpy as np
import onnx
import onnxruntime
import pytest

generator = np.random.default_rng(0)


def normal(*shape, scale=1.0):
    """Exact in halves, so that rounding a matmul's operands changes nothing."""
    return np.float32(np.float16(scale * generator.standard_normal(shape)))


def scalar(value):
    return np.array(value, np.float32)


SIDE = 16
CONSTANTS = {
    "w": normal(SIDE, SIDE, scale=0.25),
    "big": normal(SIDE, SIDE, scale=25),
    "sides": np.int64([4, SIDE]),
    "axis": np.array(1, np.int64),
    "eye": np.eye(SIDE, dtype=np.float32),
    "rates": np.float32(1e4 ** -(np.arange(SIDE) / SIDE))[None],
    "last": np.int64([-1]),
    "one": scalar(1),
    "two": scalar(2),
    "guard": scalar(1e-12),
    "lowest": scalar(np.finfo(np.float32).min),
    "iterations": np.array(3, np.int64),
    "step": scalar(1001),
    "grid_shape": np.int64([1, 4, 8, 2]),
}
LARGE = {"x": normal(4, SIDE, scale=9000)}
POSITIONS = np.int64([[4001], [70003], [2049], [131071]])
PADDING = np.float32([[0] * SIDE, [1] * SIDE, [0, 1] * 8, [1, 0] * 8])

# Each starts from the activation `a`, which is x through a matmul, and its result `r` goes through another.
CASES = {
    "angles of integer positions": (
        "p = Cast<to = 1>(places)  angles = MatMul(p, rates)  s = Sin(angles)  c = Cos(angles)  r = Add(s, c)",
        {"places": POSITIONS // 16},
    ),
    "angles of float positions": (
        "angles = MatMul(places, rates)  both = Concat<axis = 0>(angles, angles)  r = Cos(both)",
        {"places": np.float32(POSITIONS / 17)},
    ),
    "a phase that is summed": (
        "b = MatMul(x, w)  phase = CumSum(b, axis)  r = Sin(phase)",
        {"x": normal(4, SIDE, scale=300)},
    ),
    "whole parts": (
        "b = MatMul(x, w)  f = Floor(b)  g = Transpose(f)  h = Transpose(b)  r = Sub(h, g)",
        {"x": normal(SIDE, SIDE, scale=300)},
    ),
    "differences of positions": (
        "p = Cast<to = 1>(places)  b = MatMul(p, rates)  q = Sub(p, one)  c = MatMul(q, rates)  r = Sub(b, c)",
        {"places": POSITIONS // 16},
    ),
    "a sampling grid": (
        "b = MatMul(x, w)  grid = Reshape(b, grid_shape)  t = GridSample(image, grid)  r = Concat<axis = 3>(t, t)",
        {"x": normal(4, SIDE, scale=0.4), "image": normal(1, 1, 400, 400)},
    ),
    "an L2 norm": (
        """s = Mul(a, a)  t = ReduceSum(s, last)  m = Max(t, guard)  q = Sqrt(m)  i = Reciprocal(q)  r = Mul(a, i)""",
        {"x": LARGE["x"] * np.float32([[0], [1], [2**-22], [2]])},
    ),
    "squares that a matmul sums": ("s = Pow(a, two)  u = Abs(w)  t = MatMul(s, u)  q = Sqrt(t)  r = Div(a, q)", LARGE),
    "a cosine similarity": (
        """b = MatMul(x, w)  p = Mul(a, b)  d = ReduceSum(p, last)  n = ReduceSumSquare(a, last)  c = Div(d, n)
           r = Expand(c, sides)""",
        LARGE,
    ),
    "a softmax written out": (
        "e = Exp(a)  t = ReduceSum(e, last)  r = Div(e, t)",
        {"x": normal(4, SIDE, scale=20)},
    ),
    "a mask made from padding": (
        "m = Mul(padding, lowest)  s = Add(a, m)  r = Softmax(s)",
        {"padding": PADDING},
    ),
    "a mask that is given": (
        "s = Add(a, mask)  r = Softmax(s)",
        {"mask": PADDING * np.finfo(np.float32).min},
    ),
    "what halves are cast up for": (
        """h = Cast<to = 10>(a)  u = Cast<to = 1>(h)  b = MatMul(u, big)  c = MatMul(b, w)
           n = LpNormalization(c)  g = Cast<to = 10>(n)  r = Cast<to = 1>(g)""",
        LARGE,
    ),
    "a counter in a loop": (
        """n = Loop<body = g (int64 i, bool go, float[4, 16] s) => (bool on, float[4, 16] t) {
             on = Identity(go)  t = Add(s, step) }>(iterations, , a)
           f = Floor(n)  r = Sub(n, f)""",
        {"x": np.full((4, SIDE), 0.25, np.float32)},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_stays_in_fp32(command, name):
    nodes, given = CASES[name]
    inputs = {"x": np.float32(np.linspace(-2, 2, 4 * SIDE, dtype=np.float16)).reshape(4, SIDE)} | given
    text = f"g () => (y) {{ a = MatMul(x, eye)  {nodes}  y = MatMul(r, w) }}"
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 18]>' + text)
    for key, x in inputs.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(key, element, x.shape))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, key) for key, x in CONSTANTS.items())
    model = onnx.shape_inference.infer_shapes(model)
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    [expected] = onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)
    assert np.isfinite(expected).all()

    np.savez(command.folder / "in.npz", **inputs)
    # With few bindings less is fused, and so more is stored.
    for limits in ("device", "minimum"):
        command.succeed(
            "run", command.save(model), "-i", "in.npz", "-o", "y.npy", "--precision=fp16", "--limits", limits
        )
        np.testing.assert_allclose(np.load(command.folder / "y.npy"), expected, 0, 3e-3 * np.abs(expected).max())
