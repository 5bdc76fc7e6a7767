"""Models of a few nodes, for tests that run many of them in one process."""

import functools

import onnx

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
