"""Tiny networks as Optimum and PyTorch export them, after each of ONNX Runtime's and Optimum's tools."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnxruntime_tools import QUANTIZERS, TOOLS, Facts, contributed_operators, outputs_as_written

import hekla
from zoo.accuracy import relative_error
from zoo.sources import OPTIMUM
from zoo.store import DEFAULT_EXPORTS, make_once

HERE = Path(__file__).parent
ZOO_PYTHON = Path(sys.prefix, "zoo/bin/python")
MODEL_TYPES = {
    "bert": "bert",
    "roberta": "bert",
    "distilbert": "bert",
    "vit": "vit",
    "t5": "t5",
    "whisper": "bart",
    "unet": "unet",
}
OPEN_SIZES = {"num_channels": 3, "height": 32, "width": 32}
TOKENS = 7
NOT_ON_THE_CPU = {"GemmFastGelu", "NhwcConv", "RelativePositionBias"}
WITH_OPTIMUM = """import sys
from pathlib import Path
from zoo.store import Store
Store(Path(sys.argv[1])).run_tool(sys.argv[2].split(), *sys.argv[3:])"""


def exported(family):
    def export(folder):
        if not ZOO_PYTHON.exists():
            pytest.skip("the exporters need PyTorch; run `./dev zoo` once")
        # diffusers needs the zoo's own packages.
        prefix = [] if family == "unet" else ["-c", WITH_OPTIMUM, DEFAULT_EXPORTS, " ".join(OPTIMUM)]
        script = [HERE / "export_tiny_network.py", family, folder]
        variables = os.environ | {"PYTHONPATH": str(HERE.parents[1])}
        subprocess.run([ZOO_PYTHON, *prefix, *script], env=variables, check=True)

    return make_once(DEFAULT_EXPORTS.parent / "tiny_networks" / family, export)


def inputs_for(file):
    random, inputs = np.random.default_rng(0), {}
    for x in onnx.load(file).graph.input:
        dtype = onnx.helper.tensor_dtype_to_np_dtype(x.type.tensor_type.elem_type)
        tokens = 1 if x.name == "input_ids" and "past" in file.name else TOKENS
        shape = [axis.dim_value or OPEN_SIZES.get(axis.dim_param, tokens) for axis in x.type.tensor_type.shape.dim]
        shape[0] = 2
        if "mask" in x.name:
            values = np.arange(TOKENS) < [[TOKENS], [4]]
        elif np.issubdtype(dtype, np.integer):
            values = random.integers(*((0, 2) if "type" in x.name else (3, 100)), shape)
        else:
            values = random.standard_normal(shape)
        inputs[x.name] = values.astype(dtype)
    return inputs


def in_floats(outputs):
    return {name: np.float32(y) for name, y in outputs.items()}


def check_against_onnx_runtime(file, plain, tool):
    inputs, unchanged = inputs_for(file), outputs_as_written(plain, inputs_for(plain))
    got = in_floats(hekla.Session(file).run(inputs))
    halves = tool in ("O4", "optimizer-fp16")
    if halves or contributed_operators(file) & NOT_ON_THE_CPU:
        assert relative_error(got, unchanged) < (5e-2 if tool in QUANTIZERS else 1e-2 if halves else 1e-3)
        return
    wanted = outputs_as_written(file, inputs)
    # An activation between two steps may go either way, and what follows then differs as quantization itself does.
    rounds = tool in QUANTIZERS and tool not in ("4-bit", "nf4", "fp4")
    assert relative_error(got, wanted) < (1.5 * relative_error(wanted, unchanged) if rounds else 1e-4)


@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("family", MODEL_TYPES)
def test_tool_chains_of_onnx_runtime(tmp_path, family, tool):
    files = sorted(exported(family).glob("plain/*.onnx"))
    assert files
    for plain in files:
        sizes = () if family == "unet" else (4, 64)
        TOOLS[tool](plain, tmp_path / plain.name, Facts(inputs_for(plain), MODEL_TYPES[family], *sizes))
        check_against_onnx_runtime(tmp_path / plain.name, plain, tool)


@pytest.mark.parametrize("level", ["O2", "O3", "O4"])
@pytest.mark.parametrize("family", [family for family in MODEL_TYPES if family != "unet"])
def test_tool_chains_of_optimum(family, level):
    files = sorted(exported(family).glob(f"{level}/*.onnx"))
    assert files
    for file in files:
        check_against_onnx_runtime(file, file.parents[1] / "plain" / file.name, level)
