"""A model's inputs and ONNX Runtime's outputs for them, kept in files that every engine's process reads."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from benchmark.worker import MeasurementError
from benchmark.workloads import TOKENS, WORKLOADS
from zoo.accuracy import expected_outputs, relative_error
from zoo.catalog import MODELS
from zoo.inputs import Tensors, tokens

# A batch repeats a few rows, so that the CPU computes only those. An odd period shows a row in the wrong place.
DISTINCT_ROWS = 3
FLOATS = (onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16)


def save_tensors(path: Path, tensors: Tensors) -> None:
    named: dict[str, Any] = tensors
    np.savez(path, **named)


def load_tensors(path: Path) -> Tensors:
    with np.load(path) as archive:
        return dict(archive)


def repeat_rows(tensors: Tensors, batch: int) -> Tensors:
    return {name: tensor[np.arange(batch) % len(tensor)] for name, tensor in tensors.items()}


@dataclass(frozen=True)
class Sample:
    model: Path
    folder: Path
    """Holds the tensors, and whatever an engine makes of the model."""
    weights: int = 0
    """The number of floats in the model's initializers."""

    def save(self, inputs: Tensors, expected: Tensors) -> None:
        save_tensors(self.folder / "inputs.npz", inputs)
        save_tensors(self.folder / "expected.npz", expected)

    def inputs(self, batch: int) -> Tensors:
        return repeat_rows(load_tensors(self.folder / "inputs.npz"), batch)

    def expected(self, batch: int) -> Tensors:
        return repeat_rows(load_tensors(self.folder / "expected.npz"), batch)

    def check(self, outputs: Tensors | Sequence[NDArray[Any]], batch: int, tolerance: float) -> float:
        """Returns the relative error of outputs given by name or in order, and fails if it is past the tolerance."""
        expected = self.expected(batch)
        named = outputs if isinstance(outputs, dict) else dict(zip(expected, outputs, strict=True))
        error = relative_error({name: np.asarray(tensor, np.float32) for name, tensor in named.items()}, expected)
        if not error <= tolerance:
            shapes = [list(tensor.shape) for tensor in named.values()]
            raise MeasurementError(f"the output, of shape {shapes}, differs from ONNX Runtime's by {error:.1e}")
        return error


def export(name: str, exports: Path) -> Path:
    return MODELS[name].source.onnx_file(exports / name, seeded=True).resolve()


def model_sample(name: str, exports: Path, folder: Path, batch: int) -> Sample:
    """Serves batches up to `batch`."""
    file = export(name, exports)
    graph = onnx.load(file, load_external_data=False).graph
    rows, shape = min(batch, DISTINCT_ROWS), WORKLOADS[name].shape
    if shape is None:
        sentence = tokens(1, TOKENS)
        inputs = {
            value.name: np.concatenate([np.roll(sentence[value.name], 5 * row) for row in range(rows)])
            for value in graph.input
        }
    else:
        inputs = {graph.input[0].name: np.random.default_rng(0).standard_normal((rows, *shape), np.float32)}
    weights = sum(math.prod(tensor.dims) for tensor in graph.initializer if tensor.data_type in FLOATS)
    sample = Sample(file, folder, weights)
    sample.save(inputs, expected_outputs(file, inputs))
    return sample
