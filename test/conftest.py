"""Fixtures that give tests the `hekla` program."""

import os
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest

from zoo.inputs import tokens
from zoo.store import DEFAULT_EXPORTS, Store

ROOT = Path(__file__).parents[1]


class Command:
    """Calls the program in a folder of the test's own."""

    def __init__(self, program, folder):
        self.program = program
        self.folder = folder

    def call(self, *arguments, **options):
        options = {"capture_output": True, "text": True, "timeout": 120} | options
        return subprocess.run([self.program, *arguments], cwd=self.folder, check=False, **options)

    def succeed(self, *arguments):
        result = self.call(*arguments)
        assert result.returncode == 0, result.stderr
        return result

    def refuse(self, *arguments, **options):
        """Returns the message of a call that must fail as every failure does, leaving the folder as it was."""
        before = self._contents()
        result = self.call(*arguments, **options)
        assert 1 <= result.returncode <= 127, result.stderr
        assert result.stderr.startswith("hekla: ")
        assert result.stderr.count("hekla: ") == 1
        assert result.stdout == ""
        assert self._contents() == before
        return result.stderr

    def save(self, model, name="model.onnx"):
        """Writes a model, which may be given as a graph in ONNX's text syntax, and returns `name`."""
        if isinstance(model, str):
            header = "" if model.lstrip().startswith("<") else '<ir_version: 10, opset_import: ["": 18]>'
            model = onnx.parser.parse_model(header + model)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_bytes(model.SerializeToString())
        return name

    def outputs(self, model, **inputs):
        """Runs a model file on the reference."""
        np.savez(self.folder / "inputs.npz", **inputs)
        self.succeed("run", model, "-i", "inputs.npz", "-o", "outputs.npz", "--device", "reference")
        with np.load(self.folder / "outputs.npz") as archive:
            return dict(archive)

    def _contents(self):
        return {path: path.read_bytes() if path.is_file() else None for path in self.folder.rglob("*")}


@pytest.fixture(scope="session")
def program():
    """The program's path: `HEKLA_PROGRAM`, or else the one in `build/`."""
    path = Path(os.environ.get("HEKLA_PROGRAM", ROOT / "build/bin/hekla")).resolve()
    assert path.is_file(), f"{path} is missing; run ./dev build"
    return path


@pytest.fixture
def command(program, tmp_path):
    return Command(program, tmp_path)


@pytest.fixture(scope="session")
def minilm():
    """The published model, and inputs for it."""
    return Store(DEFAULT_EXPORTS).hub_file("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), tokens(2, 11)
