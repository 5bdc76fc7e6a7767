"""The measure of agreement with ONNX Runtime."""

import math
import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from zoo.inputs import Tensors

TOLERANCES = {"fp32": 1e-4, "fp16": 1e-2}

Run = Callable[[Tensors], Tensors]
"""One run of a model on some engine."""


def session_options() -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", "0"))
    # Otherwise 8-bit matmuls saturate on processors without VNNI.
    options.add_session_config_entry("session.x64quantprecision", "1")
    return options


def run_session(session: onnxruntime.InferenceSession, inputs: Tensors) -> Tensors:
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def onnx_runtime(model: Path | bytes) -> Run:
    session = onnxruntime.InferenceSession(model, session_options(), providers=["CPUExecutionProvider"])
    return lambda inputs: run_session(session, inputs)


def expected_outputs(model: Path, inputs: Tensors) -> Tensors:
    return onnx_runtime(model)(inputs)


def relative_error(actual: Tensors, expected: Tensors) -> float:
    """The relative L2 error of the worst output. A wrong name, shape or type, or a NaN, makes it infinite."""
    if actual.keys() != expected.keys():
        return math.inf
    worst = 0.0
    for name, tensor in expected.items():
        if (actual[name].shape, actual[name].dtype) != (tensor.shape, tensor.dtype):
            return math.inf
        exact = tensor.astype(np.float64)
        distance, size = float(np.linalg.norm(actual[name] - exact)), float(np.linalg.norm(exact))
        if distance != 0:
            worst = max(worst, distance / size if size > 0 and math.isfinite(distance) else math.inf)
    return worst
