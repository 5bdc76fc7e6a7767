"""The measure of agreement with ONNX Runtime."""

import math
from pathlib import Path

import numpy as np
import onnxruntime

from zoo.inputs import Tensors

TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}


def expected_outputs(model: Path, inputs: Tensors) -> Tensors:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def relative_error(actual: Tensors, expected: Tensors) -> float:
    """The relative L2 error of the worst output. A wrong name, shape or type, or a NaN, makes it infinite."""
    if actual.keys() != expected.keys():
        return math.inf
    worst = 0.0
    for name, tensor in expected.items():
        if (actual[name].shape, actual[name].dtype) != (tensor.shape, tensor.dtype):
            return math.inf
        exact = tensor.astype(np.float64)
        error = float(np.linalg.norm(actual[name] - exact) / np.linalg.norm(exact))
        worst = max(worst, math.inf if math.isnan(error) else error)
    return worst
