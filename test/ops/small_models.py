"""Models of a few nodes, for tests that run many of them in one process."""

import functools

import numpy as np
import onnx
import pytest

import hekla


@functools.cache
def device(limits="device"):
    return hekla.Device(limits=limits)


def model_of(nodes, inputs, constants=None, opset=23):
    """Nodes in ONNX's text syntax, whose result is `y`. The inputs have the given arrays' types, and any shape."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> g () => (y) {{ {nodes} }}')
    for name, x in inputs.items():
        element = onnx.helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, element, [None] * x.ndim))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(x, name) for name, x in (constants or {}).items())
    return onnx.shape_inference.infer_shapes(model).SerializeToString()


def run(nodes, inputs, constants=None, opset=23, limits="device", **options):
    return hekla.Session(model_of(nodes, inputs, constants, opset), device=device(limits), **options).run(inputs)["y"]


@functools.cache
def has_doubles():
    try:
        run("y = Add(x, x)", {"x": np.ones(1)})
    except hekla.UnsupportedError as error:
        if "float64, which the device lacks" not in str(error):
            raise
        return False
    return True


def need_doubles():
    if not has_doubles():
        pytest.skip("the device lacks shaderFloat64 or shaderInt64")
