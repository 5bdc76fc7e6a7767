"""Whole models through `hekla run`, against ONNX Runtime."""

import onnx
import pytest
from residual_network import residual_network

from zoo.accuracy import TOLERANCES, expected_outputs, relative_error
from zoo.evaluation import evaluate
from zoo.inputs import images
from zoo.program import Program
from zoo.store import DEFAULT_EXPORTS, Store

IMAGES = ("--storage", "image")


@pytest.mark.parametrize("name", ["silero", "ocr-recognition"])
def test_zoo_model_meets_its_measure(program, name):
    report = evaluate(name, Program(program), Store(DEFAULT_EXPORTS))
    assert report.passed, report
    assert len(report.outcomes) == 4


@pytest.mark.parametrize(
    ("device", "precision", "options"),
    [(None, "fp32", ()), (None, "fp16", ()), (None, "fp32", IMAGES), (None, "fp16", IMAGES), ("reference", "fp32", ())],
)
def test_residual_network_agrees_with_onnx_runtime(program, device, precision, options, tmp_path):
    file = tmp_path / "model.onnx"
    onnx.save(residual_network(), file)
    for inputs in (images(1, 64, 64), images(3, 45, 51)):
        outputs = Program(program, device, options=options).run(file, inputs, precision)
        assert relative_error(outputs, expected_outputs(file, inputs)) <= TOLERANCES[precision]
