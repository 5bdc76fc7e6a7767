"""Weights of 4 and 8 bits against ONNX Runtime, in every way that a file can hold them."""

import json

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

WORDS, WIDTH = 200, 192
TYPES = {"int4": ml_dtypes.int4, "uint4": ml_dtypes.uint4, "int8": np.int8}


def tied_model(dtype, scale_shape, **attributes):
    """An embedding, three projections, and the same table for the logits. Returns the bytes of its weights too."""
    random = np.random.default_rng(1)
    limits = ml_dtypes.iinfo(dtype)
    nodes, tensors = [], []
    for name, rows in {"table": WORDS, "q": WIDTH, "k": WIDTH, "v": WIDTH}.items():
        shape = scale_shape(rows)
        arrays = {
            "codes": random.integers(limits.min, limits.max + 1, (rows, WIDTH)).astype(dtype),
            "scales": random.uniform(0.1, 0.3, shape).astype(np.float32) / np.float32(limits.max),
            "zeros": random.integers(limits.min, limits.max + 1, shape).astype(dtype),
        }
        own = [numpy_helper.from_array(np.asarray(array), f"{name}_{role}") for role, array in arrays.items()]
        nodes.append(helper.make_node("DequantizeLinear", [tensor.name for tensor in own], [name], **attributes))
        tensors += own
    nodes += [
        helper.make_node("Gather", ["table", "ids"], ["x"]),
        *(helper.make_node("Gemm", ["x", name], [f"x{name}"], transB=1) for name in "qkv"),
        helper.make_node("Mul", ["xq", "xk"], ["gated"]),
        helper.make_node("Sub", ["gated", "xv"], ["mixed"]),
        helper.make_node("Gemm", ["mixed", "table"], ["y"], transB=1),
    ]
    ids = helper.make_tensor_value_info("ids", TensorProto.INT32, ["n"])
    y = helper.make_tensor_value_info("y", TensorProto.FLOAT, ["n", WORDS])
    graph = helper.make_graph(nodes, "tied", [ids], [y], tensors)
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    return model, sum(len(tensor.raw_data) for tensor in tensors)


def oracle(model, inputs):
    # Its optimizer would round the activations of these matmuls to 8 bits.
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, inputs)[0]


@pytest.mark.parametrize(
    ("dtype", "scale_shape", "attributes", "file", "limits"),
    [
        ("int4", lambda rows: (rows, WIDTH // 32), {"axis": 1, "block_size": 32}, "external", "minimum"),
        ("uint4", lambda rows: (rows,), {"axis": 0}, "hekla", "device"),
        ("int4", lambda rows: (), {}, "onnx", "device"),
        ("int8", lambda rows: (rows, WIDTH // 64), {"axis": 1, "block_size": 64}, "onnx", "device"),
    ],
)
def test_weights_are_right_and_take_what_they_take_in_the_file(command, dtype, scale_shape, attributes, file, limits):
    model, stored_bytes = tied_model(TYPES[dtype], scale_shape, **attributes)
    ids = np.int32([0, 199, 57])
    wanted = oracle(model, {"ids": ids})
    path = "model.onnx"
    onnx.save(model, command.folder / path, save_as_external_data=file == "external", location="data", size_threshold=0)
    if file == "hekla":
        command.succeed("convert", path, "-o", path := "model.hekla")
    np.savez(command.folder / "inputs.npz", ids=ids)
    command.succeed("run", path, "-i", "inputs.npz", "-o", "y.npy", "--limits", limits)
    np.testing.assert_allclose(np.load(command.folder / "y.npy"), wanted, atol=1e-5 * np.abs(wanted).max())
    report = json.loads(
        command.succeed("bench", path, "-i", "inputs.npz", "--limits", limits, "--runs", "1", "--json").stdout
    )
    assert stored_bytes <= report["weight_bytes"] <= 1.05 * stored_bytes


def test_four_bit_inputs_and_outputs_are_bytes_in_numpy(command):
    model = command.save("""<ir_version: 10, opset_import: ["": 21]>
        g (int4[3, 1] x) => (int4[1, 3] y, uint4[3, 1] z) { y = Transpose(x) z = Cast<to = 21>(x) }""")
    outputs = command.outputs(model, x=np.int8([[-8], [7], [-1]]))
    np.testing.assert_array_equal(outputs["y"], np.int8([[-8, 7, -1]]), strict=True)
    np.testing.assert_array_equal(outputs["z"], np.uint8([[8], [7], [15]]), strict=True)
    np.save(command.folder / "x.npy", np.int8([[8], [0], [0]]))
    assert "int4 would change its values" in command.refuse("run", model, "-i", "x=x.npy", "-o", "refused.npz")
