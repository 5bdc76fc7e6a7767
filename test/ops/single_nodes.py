"""Models of one node, held against ONNX Runtime."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper
from small_models import device

import hekla


class Weight:
    def __init__(self, array):
        self.array = array


def normal(random, *shape):
    return random.standard_normal(shape, np.float32)


def one_node(op, operands, outputs=("y",), domain="com.microsoft", **attributes):
    """The model and its inputs. An operand is an input, a `Weight`, or None."""
    names = ["" if x is None else f"x{index}" for index, x in enumerate(operands)]
    inputs = {name: x for name, x in zip(names, operands, strict=True) if isinstance(x, np.ndarray)}
    weights = [numpy_helper.from_array(x.array, f"x{i}") for i, x in enumerate(operands) if isinstance(x, Weight)]
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    results = [helper.make_empty_tensor_value_info(name) for name in outputs if name]
    node = helper.make_node(op, names, outputs, domain=domain, **attributes)
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    graph = helper.make_graph([node], "g", declared, results, weights)
    return helper.make_model(graph, ir_version=10, opset_imports=opsets), inputs


def oracle(model, inputs):
    session = onnxruntime.InferenceSession(model if isinstance(model, bytes) else model.SerializeToString())
    return dict(zip([y.name for y in session.get_outputs()], session.run(None, inputs), strict=True))


def check(*arguments, tolerance=2e-5, wanted=None, seen=np.s_[...], limits=("minimum", "device"), **attributes):
    model, inputs = one_node(*arguments, **attributes)
    wanted = wanted or oracle(model, inputs)
    for place in ("reference", *map(device, limits)):
        session = hekla.Session(model.SerializeToString(), device=place)
        for name, y in session.run(inputs).items():
            assert np.isfinite(y).all()
            assert (y.shape, y.dtype) == (wanted[name].shape, wanted[name].dtype)
            # Outside `seen`, ONNX Runtime reads memory that it never wrote: not even the scale may come from there.
            part = seen if name == "y" else np.s_[...]
            expected = wanted[name][part]
            np.testing.assert_allclose(y[part], expected, rtol=0, atol=tolerance * np.abs(expected).max())


def weights(arrays):
    return [None if x is None else Weight(x) for x in arrays]
