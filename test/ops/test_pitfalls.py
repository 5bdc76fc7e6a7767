"""Mistakes that GPU engines often make. The right values come from ONNX Runtime, since Hekla's reference shares its
rules with the device. Those whose values fit in a line are rows of the C++ tests."""

import numpy as np
import onnx
import onnxruntime
import pytest

RANDOM = np.random.default_rng(3)


def normal(*shape):
    return RANDOM.standard_normal(shape, np.float32)


MANY = {f"x{index}": normal(1 + index % 4, 3) for index in range(37)}

# The nodes, their inputs, their weights, and the precision.
CASES = {
    "odd padding goes first": (
        'y = Conv<auto_pad = "SAME_LOWER", strides = [3, 2]>(x, w)',
        {"x": normal(2, 5, 10, 9)},
        {"w": normal(3, 5, 4, 2)},
        "fp32",
    ),
    "depthwise axes differ in everything": (
        "y = Conv<group = 5, strides = [1, 3], dilations = [2, 1], pads = [0, 2, 3, 1]>(x, w)",
        {"x": normal(1, 5, 9, 14)},
        {"w": normal(5, 1, 2, 4)},
        "fp32",
    ),
    "transposed groups of odd width": (
        "y = ConvTranspose<group = 3, strides = [3, 2], output_padding = [2, 1], pads = [1, 0, 0, 2]>(x, w)",
        {"x": normal(2, 9, 3, 4)},
        {"w": normal(9, 5, 2, 3)},
        "fp32",
    ),
    "broadcasting against channels last": (
        "c = Conv(x, w)  d = Sub(plane, c)  y = Div(d, scalar)",
        {"x": normal(3, 2, 3, 3), "plane": normal(3, 1, 3), "scalar": np.array(7, np.float32)},
        {"w": normal(3, 2, 1, 1)},
        "fp32",
    ),
    "integers past the halves": (
        "more = Add(x, w)  y = Transpose(more)",
        {"x": np.int32([[2049, 70001], [-(2**24) - 1, 2**30 + 1]])},
        {"w": np.int32([2, 4096])},
        "fp16",
    ),
    "sums past the halves": (
        "pooled = AveragePool<kernel_shape = [2, 40]>(x)  y = ReduceMean(pooled)",
        {"x": 3000 + 100 * normal(1, 3, 30, 50)},
        {},
        "fp16",
    ),
    "squares past the halves": (
        """mean = ReduceMean(x, last)  centred = Sub(x, mean)  square = Mul(centred, centred)
           variance = ReduceMean(square, last)  safe = Add(variance, small)  root = Sqrt(safe)
           y = Div(centred, root)""",
        {"x": 900 * normal(7, 50)},
        {"last": np.int64([1]), "small": np.array(1e-6, np.float32)},
        "fp16",
    ),
    "more operands than bindings": (f"y = Concat<axis = 0>({', '.join(MANY)})", MANY, {}, "fp32"),
    "a long table": (
        "y = Gather<axis = 1>(w, x)",
        {"x": np.int32([[70000, 2049], [-70001, 65537]])},
        {"w": normal(2, 70001)},
        "fp16",
    ),
    "a view outlives its tensor's other readers": (
        """first = Softmax(x)  view = Transpose(first)  second = MatMul(first, w)  third = Softmax(second)
           fourth = MatMul(third, w)  fifth = Softmax(fourth)  y = MatMul(fifth, view)""",
        {"x": normal(6, 6)},
        {"w": 3 * normal(6, 6)},
        "fp32",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_onnx_runtime(command, name):
    nodes, inputs, weights, precision = CASES[name]
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 18]> g () => (y) {{ {nodes} }}')
    for key, x in inputs.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(key, element, x.shape))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, key) for key, x in weights.items())
    model = onnx.shape_inference.infer_shapes(model)
    [expected] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, inputs)

    np.savez(command.folder / "in.npz", **inputs)
    command.succeed("run", command.save(model), "-i", "in.npz", "-o", "out", "--precision", precision)
    tolerance = {"fp32": 1e-5, "fp16": 3e-3}[precision] if expected.dtype.kind == "f" else 0
    np.testing.assert_allclose(np.load(command.folder / "out/y.npy"), expected, tolerance, tolerance, strict=True)
