"""The wheels, and a build from source, each in a fresh virtual environment outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tiny_checkpoints import TINY

from zoo.accuracy import expected_outputs, relative_error

ROOT = Path(__file__).parents[2]
PYTHONS = {"cp311-cp311": Path(sys.prefix, "bin/python"), "cp312-abi3": Path(sys.prefix, "stable-abi/bin/python")}
# The provider's wheel comes first, so that the system's own C++ library is loaded before Hekla's.
SCRIPT = """import sys, numpy, onnxruntime, hekla
inputs = dict(numpy.load("inputs.npz"))
numpy.savez("direct.npz", **hekla.Session(sys.argv[1]).run(inputs))
onnxruntime.register_execution_provider_library("hekla", hekla.onnxruntime.get_library_path())
options = onnxruntime.SessionOptions()
devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name in hekla.onnxruntime.get_ep_names()]
options.add_provider_for_devices(devices, {})
options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = onnxruntime.InferenceSession(sys.argv[1], options, enable_fallback=False)
numpy.savez("provided.npz", last_hidden_state=session.run(None, inputs)[0])
"""


def outside_the_environment(folder):
    """Gives what runs a command. Nothing of the environment is in reach, except its lavapipe as the driver."""
    own = ("PYTHONPATH", "CC", "CXX", "LDFLAGS", "CMAKE_PREFIX_PATH")
    variables = {name: value for name, value in os.environ.items() if name not in own} | {"PATH": "/usr/bin:/bin"}
    [manifest] = Path(sys.prefix, "share/vulkan/icd.d").glob("lvp_*.json")

    def run(*words, driver=manifest, status=0):
        result = subprocess.run(
            words,
            cwd=folder,
            env=variables | {"VK_DRIVER_FILES": str(driver), "HEKLA_SOFTWARE_DEVICES": "1"},
            input="Hello\n",
            capture_output=True,
            text=True,
            check=False,
        )
        assert result.returncode == status, result.stdout[-3000:] + result.stderr[-6000:]
        return result.stderr

    return run


def check_installation(python, requirements, folder, minilm):
    run = outside_the_environment(folder)
    run(python, "-m", "venv", "venv")
    run("venv/bin/pip", "install", *requirements)
    model, inputs = minilm
    np.savez(folder / "inputs.npz", **inputs)
    run("venv/bin/python", "-c", SCRIPT, model)
    run("venv/bin/hekla", "run", model, "-i", "inputs.npz", "-o", "command.npz")
    for name in ("direct", "provided", "command"):
        assert relative_error(dict(np.load(folder / f"{name}.npz")), expected_outputs(model, inputs)) < 1e-4
    assert "install your GPU's Vulkan driver" in run(
        "venv/bin/python", "-c", SCRIPT, model, driver="/nowhere", status=1
    )


@pytest.fixture(scope="module")
def wheels():
    subprocess.run([ROOT / "dev", "wheel"], check=True)
    return ROOT / "dist"


@pytest.mark.parametrize(("tag", "runtime"), [("cp311-cp311", "onnxruntime==1.24.*"), ("cp312-abi3", "onnxruntime")])
def test_wheel(wheels, tag, runtime, tmp_path, minilm):
    wheel = max(wheels.glob(f"hekla-*-{tag}-manylinux*.whl"), key=lambda path: path.stat().st_mtime)
    check_installation(PYTHONS[tag], [wheel, runtime], tmp_path, minilm)


def test_the_wheel_chats_once_it_has_its_extra(wheels, tmp_path):
    wheel = max(wheels.glob("hekla-*-cp311-cp311-manylinux*.whl"), key=lambda path: path.stat().st_mtime)
    run = outside_the_environment(tmp_path)
    run(PYTHONS["cp311-cp311"], "-m", "venv", "venv")
    run("venv/bin/pip", "install", wheel)
    chat = [
        "venv/bin/hekla",
        "chat",
        TINY["llama"].write_gguf(tmp_path / "tiny.gguf"),
        "--max-tokens",
        "3",
        "--seed",
        "0",
    ]
    assert "pip install 'hekla[text]'" in run(*chat, status=1)
    run("venv/bin/pip", "install", f"{wheel}[text]")
    assert "[3 tokens" in run(*chat)


def test_build_from_the_last_commit(tmp_path, minilm):
    check_installation(PYTHONS["cp311-cp311"], [f"git+file://{ROOT}", "onnxruntime"], tmp_path, minilm)
