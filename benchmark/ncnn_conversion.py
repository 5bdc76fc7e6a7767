"""Converts a network for ncnn with pnnx, from a TorchScript trace: from ONNX, attention would partly run on the CPU."""

import importlib.util
import re
from pathlib import Path

import numpy as np

from benchmark import peers
from benchmark.worker import MeasurementError, Worker, run_program
from benchmark.workloads import WORKLOADS
from zoo.inputs import Tensors, tokens

# pnnx keeps the activations of a trial run, which for Real-ESRGAN at full size are tens of gigabytes.
SMALL_SIDE = 32
# The lowest float, which masks use, is infinite in fp16, and zero times that is NaN.
LOWEST_FLOAT, LOWEST_HALF = r"=-3\.40282\d*e\+?38", "=-6.5504e4"


def example_inputs(model: str) -> Tensors:
    workload = WORKLOADS[model]
    if workload.shape is None:
        sentence = tokens(1, workload.tokens)
        # ncnn has no layer that casts integers.
        return sentence | {"attention_mask": sentence["attention_mask"].astype(np.float32)}
    shape = (workload.shape[0], SMALL_SIDE, SMALL_SIDE) if workload.any_size else workload.shape
    return {"input": np.zeros((1, *shape), np.float32)}


def convert(model: str, folder: Path, worker: Worker) -> None:
    """Writes model.ncnn.param and model.ncnn.bin."""
    # Importing the package would import PyTorch, which its program does not need.
    package = importlib.util.find_spec("pnnx")
    if package is None or package.origin is None:
        raise MeasurementError("pnnx is not installed")
    inputs = example_inputs(model)
    worker.call(peers.call, "benchmark.torch_networks", "trace", model, inputs, folder / "model.pt")
    shapes = ",".join(f"{list(x.shape)}{'i64' if x.dtype == np.int64 else 'f32'}" for x in inputs.values())
    # The weights stay in fp32, for the fp32 rows; ncnn narrows them as it loads.
    options = ["model.pt", f"inputshape={shapes.replace(' ', '')}", "fp16=0"]
    run_program([Path(package.origin).with_name("pnnx"), *options], worker.time_limit, worker.environment, folder)
    layers = folder / "model.ncnn.param"
    layers.write_text(re.sub(LOWEST_FLOAT, LOWEST_HALF, layers.read_text()))
    for unused in folder.glob("model.p*"):
        unused.unlink()
