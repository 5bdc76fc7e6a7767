"""A model's inputs and ONNX Runtime's outputs for them, kept in files that every engine's process reads."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from numpy.typing import NDArray

from benchmark.worker import MeasurementError
from benchmark.workloads import OUTSIDE_THE_ZOO, WORKLOADS, Workload
from zoo.accuracy import expected_outputs, relative_error
from zoo.catalog import MODELS
from zoo.inputs import Tensors, tokens
from zoo.sources import export_once
from zoo.store import make_once

if TYPE_CHECKING:
    from zoo.networks import Network

# A batch repeats a few rows, so that the CPU computes only those. An odd period shows a row in the wrong place.
DISTINCT_ROWS = 3
TIMESTEPS = 1000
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
            raise MeasurementError(f"the output, of shape {shapes}, differs from the reference by {error:.1e}")
        return error


def network(name: str) -> "Network":
    if name not in OUTSIDE_THE_ZOO:
        return MODELS[name].source.network(seeded=True)
    from benchmark import architectures

    return architectures.network(name)


def export(name: str, exports: Path) -> Path:
    return export_once(exports / name / "seeded" / "model.onnx", partial(network, name)).resolve()


def model_inputs(workload: Workload, is_float: dict[str, bool]) -> Tensors:
    """The distinct rows of each input. `is_float` names the inputs in order."""
    rows = min(max(workload.batches), DISTINCT_ROWS)
    if workload.shape is None:
        sentence = tokens(1, workload.tokens)
        return {name: np.concatenate([np.roll(sentence[name], 5 * row) for row in range(rows)]) for name in is_float}
    random = np.random.default_rng(0)
    return {
        name: random.standard_normal((rows, *shape), np.float32)
        if is_float[name]
        else random.integers(TIMESTEPS, size=rows)
        for name, shape in zip(is_float, [workload.shape, *workload.other_shapes], strict=True)
    }


def model_sample(name: str, exports: Path, folder: Path) -> Sample:
    """The expected outputs are kept beside the export, under a hash of their inputs, for later runs."""
    file, workload = export(name, exports), WORKLOADS[name]
    graph = onnx.load(file, load_external_data=False).graph
    inputs = model_inputs(workload, {x.name: x.type.tensor_type.elem_type in FLOATS for x in graph.input})
    digest = hashlib.sha256(b"".join(tensor.tobytes() for tensor in inputs.values())).hexdigest()
    expected = make_once(
        file.with_name(f"expected-{digest[:16]}.npz"), lambda path: save_tensors(path, expected_outputs(file, inputs))
    )
    weights = sum(math.prod(tensor.dims) for tensor in graph.initializer if tensor.data_type in FLOATS)
    sample = Sample(file, folder, weights)
    sample.save(inputs, load_tensors(expected))
    return sample
