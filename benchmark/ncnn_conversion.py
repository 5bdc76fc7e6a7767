"""Converts an ONNX file for ncnn with pnnx."""

import importlib.util
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from benchmark.samples import Sample
from benchmark.worker import MeasurementError, run_program

# pnnx runs the model to learn its shapes, with this in every integer input.
PROBE_INDEX = 7
# That run keeps every activation, which for Real-ESRGAN at full size is tens of gigabytes.
SMALL_SIDE = 32
MASK = "attention_mask"
# The lowest float, which masks use, is infinite in fp16, and zero times that is NaN.
LOWEST_HALF = float(np.finfo(np.float16).min)


def lengthen_tables(graph: onnx.GraphProto) -> None:
    tables = {node.input[0] for node in graph.node if node.op_type == "Gather"}
    for tensor in graph.initializer:
        if tensor.name in tables and len(tensor.dims) == 2 and tensor.dims[0] <= PROBE_INDEX:
            padded = np.pad(numpy_helper.to_array(tensor), [(0, PROBE_INDEX + 1 - tensor.dims[0]), (0, 0)])
            tensor.CopyFrom(numpy_helper.from_array(padded, tensor.name))


def take_mask_as_floats(graph: onnx.GraphProto) -> None:
    """ncnn has no layer that casts integers."""
    masks = {MASK}
    for value in graph.input:
        if value.name == MASK:
            value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    for node in graph.node:
        if node.op_type == "Unsqueeze" and node.input[0] in masks:
            masks.add(node.output[0])
        elif node.op_type == "Cast" and node.input[0] in masks:
            node.op_type = "Identity"
            del node.attribute[:]
        elif node.op_type == "Constant" and (constant := node.attribute[0].t).data_type == onnx.TensorProto.FLOAT:
            raised = np.asarray(np.maximum(numpy_helper.to_array(constant), np.float32(LOWEST_HALF)))
            constant.CopyFrom(numpy_helper.from_array(raised, constant.name))


def convert(sample: Sample, any_size: bool, time_limit: float) -> None:
    # Importing the package would import PyTorch, which its program does not need.
    package = importlib.util.find_spec("pnnx")
    if package is None or package.origin is None:
        raise MeasurementError("pnnx is not installed")
    folder = sample.folder / "ncnn"
    folder.mkdir()
    named = sample.inputs(1)
    inputs = [tensor.astype(np.float32) if name == MASK else tensor for name, tensor in named.items()]
    if MASK in named:
        model = onnx.load(sample.model)
        lengthen_tables(model.graph)
        take_mask_as_floats(model.graph)
        onnx.save(model, folder / "model.onnx")
    else:
        (folder / "model.onnx").symlink_to(sample.model)
    if any_size:
        inputs = [tensor[..., :SMALL_SIDE, :SMALL_SIDE] for tensor in inputs]
    shapes = ",".join(f"{list(tensor.shape)}{'i64' if tensor.dtype == np.int64 else 'f32'}" for tensor in inputs)
    # The weights stay in fp32, for the fp32 rows; ncnn narrows them as it loads.
    options = [f"inputshape={shapes.replace(' ', '')}", "fp16=0"]
    run_program([Path(package.origin).with_name("pnnx"), "model.onnx", *options], time_limit, folder=folder)
    if not (folder / "model.ncnn.param").exists():
        raise MeasurementError("pnnx writes no model")
    for unused in folder.glob("model.pnnx*"):
        unused.unlink()
