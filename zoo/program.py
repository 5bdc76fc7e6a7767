"""Drives the `hekla` program."""

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from zoo.inputs import Tensors


class ProgramError(Exception):
    """The program failed. The message is what it printed."""


@contextmanager
def input_options(inputs: Tensors) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        options = []
        for index, (name, tensor) in enumerate(inputs.items()):
            path = Path(folder, f"{index}.npy")
            np.save(path, tensor)
            options += ["-i", f"{name}={path}"]
        yield options


@dataclass(frozen=True)
class Program:
    path: Path
    device: str | None = None
    keep_fp32: str | None = None
    options: tuple[str, ...] = ()

    def convert(self, model: Path, target: Path) -> Path:
        self._call("convert", model, "-o", target)
        return target

    def run(self, model: Path, inputs: Tensors, precision: str) -> Tensors:
        device = [] if self.device is None else ["--device", self.device]
        kept = ["--keep-fp32", self.keep_fp32] if self.keep_fp32 and precision == "fp16" else []
        with tempfile.TemporaryDirectory() as folder, input_options(inputs) as files:
            archive = Path(folder, "outputs.npz")
            self._call("run", model, *files, "--precision", precision, *device, *kept, *self.options, "-o", archive)
            with np.load(archive) as outputs:
                return dict(outputs)

    def _call(self, *arguments: str | Path) -> None:
        result = subprocess.run([self.path, *arguments], capture_output=True, text=True, check=False)
        if result.returncode != 0:
            raise ProgramError(f"{result.stderr.strip()} (exit status {result.returncode})")
