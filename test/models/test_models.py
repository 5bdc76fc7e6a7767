"""Whole models through `hekla run`, against ONNX Runtime."""

import onnx
import pytest
from residual_network import residual_network

from zoo.accuracy import TOLERANCES, expected_outputs, relative_error
from zoo.evaluation import evaluate
from zoo.inputs import images
from zoo.program import Program
from zoo.store import DEFAULT_EXPORTS, Store


@pytest.mark.parametrize("name", ["silero", "ocr-recognition", "minilm"])
def test_zoo_model_meets_its_measure(hekla, name):
    report = evaluate(name, Program(hekla), Store(DEFAULT_EXPORTS))
    assert report.passed, report
    assert len(report.outcomes) == 4


@pytest.mark.parametrize(("device", "precision"), [(None, "fp32"), (None, "fp16"), ("reference", "fp32")])
def test_residual_network_agrees_with_onnx_runtime(hekla, device, precision, tmp_path):
    file = tmp_path / "model.onnx"
    onnx.save(residual_network(), file)
    for inputs in (images(1, 64, 64), images(3, 45, 51)):
        outputs = Program(hekla, device).run(file, inputs, precision)
        assert relative_error(outputs, expected_outputs(file, inputs)) <= TOLERANCES[precision]
