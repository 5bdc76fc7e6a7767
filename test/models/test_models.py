"""Whole models through `hekla run`, against ONNX Runtime."""

import onnx
import pytest
from residual_network import residual_network

from zoo.accuracy import TOLERANCES, expected_outputs, relative_error
from zoo.catalog import MODELS
from zoo.inputs import images
from zoo.program import Program


@pytest.fixture(scope="module")
def minilm(tmp_path_factory):
    model = MODELS["minilm"]
    return model.source.onnx_file(tmp_path_factory.mktemp("minilm"), seeded=False), model.cases


@pytest.fixture(scope="module")
def small_resnet(tmp_path_factory):
    path = tmp_path_factory.mktemp("resnet") / "model.onnx"
    onnx.save(residual_network(), path)
    return path, [images(1, 64, 64), images(3, 45, 51)]


@pytest.fixture(params=["minilm", "small_resnet"])
def model(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("precision", TOLERANCES)
@pytest.mark.parametrize("kind", ["onnx", "hekla"])
def test_device_agrees_with_onnx_runtime(hekla, model, kind, precision, tmp_path):
    onnx_file, cases = model
    program = Program(hekla)
    file = onnx_file if kind == "onnx" else program.convert(onnx_file, tmp_path / "model.hekla")
    for inputs in cases:
        error = relative_error(program.run(file, inputs, precision), expected_outputs(onnx_file, inputs))
        assert error <= TOLERANCES[precision]


def test_reference_agrees_with_onnx_runtime(hekla, model):
    onnx_file, cases = model
    outputs = Program(hekla, "reference").run(onnx_file, cases[-1], "fp32")
    assert relative_error(outputs, expected_outputs(onnx_file, cases[-1])) <= TOLERANCES["fp32"]
