"""Times Real-ESRGAN on a large picture under a memory limit, beside a picture of a quarter the size that fits."""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from benchmark.samples import export, load_tensors, save_tensors
from benchmark.tables import verdict_table
from benchmark.targets import Verdict, at_most, time_at_most
from benchmark.worker import MeasurementError, run_program
from benchmark.workloads import Record
from zoo.accuracy import TOLERANCES, expected_outputs, relative_error
from zoo.inputs import Tensors
from zoo.options import model_parser

MOST_TIME_A_PIXEL = 1.25
TIME_LIMIT = 3600
# Small enough for ONNX Runtime on a CPU.
ORACLE_SIDE = 32


@dataclass(frozen=True)
class Upscaler:
    hekla: list[str | Path]
    """The program, and then the model and the options of every call."""
    folder: Path

    def call(self, command: str, picture: Tensors, *options: str | Path) -> str:
        save_tensors(self.folder / "picture.npz", picture)
        program, *common = self.hekla
        return run_program([program, command, *common, "-i", self.folder / "picture.npz", *options], TIME_LIMIT, {})

    def enlarged(self, picture: Tensors, *options: str) -> Tensors:
        self.call("run", picture, "-o", self.folder / "enlarged.npz", *options)
        return load_tensors(self.folder / "enlarged.npz")

    def bench(self, picture: Tensors, *options: str) -> Record:
        return dict(json.loads(self.call("bench", picture, "--json", "--runs", "3", *options)))


def picture_of(width: int, height: int) -> Tensors:
    return {"images": np.random.default_rng(0).random((1, 3, height, width), np.float32)}


def check(subject: str, actual: Tensors, expected: Tensors) -> None:
    error = relative_error(actual, expected)
    if not error <= TOLERANCES["fp16"]:
        raise MeasurementError(f"{subject} differs by {error:.1e}")


def verdicts(arguments: argparse.Namespace, folder: Path) -> list[Verdict]:
    """Whole tensors are checked against ONNX Runtime, and bands against whole tensors, which must fit the card."""
    model = export("esrgan", arguments.exports)
    device = [] if arguments.device is None else ["--device", arguments.device]
    upscaler = Upscaler([arguments.hekla, model, "--precision", "fp16", *device], folder)
    limit = ["--memory-limit", f"{arguments.mebibytes}MiB"]
    tiny = picture_of(ORACLE_SIDE, ORACLE_SIDE)
    check("a small picture", upscaler.enlarged(tiny), expected_outputs(model, tiny))
    large, small = (picture_of(arguments.width // part, arguments.height // part) for part in (1, 2))
    check("the picture in bands", upscaler.enlarged(large, *limit), upscaler.enlarged(large))

    banded, fitting = upscaler.bench(large, *limit), upscaler.bench(small)
    ratio = banded["median_ms"] / large["images"].size / (fitting["median_ms"] / small["images"].size)
    subject = f"Real-ESRGAN at {arguments.width}x{arguments.height} on {banded['device']}"
    return [
        at_most(f"{subject}: activations, MiB", arguments.mebibytes, banded["activation_bytes"] / 2**20, {}),
        time_at_most(f"{subject}: time for a pixel over that of a picture that fits", MOST_TIME_A_PIXEL, ratio, {}),
    ]


def main() -> int:
    parser = model_parser(__doc__, ["esrgan"])
    parser.prog = "python -m benchmark.pictures"
    for name, default in {"width": 1920, "height": 1080, "mebibytes": 4096}.items():
        parser.add_argument(f"--{name}", type=int, default=default, help=f"default: {default}")
    with tempfile.TemporaryDirectory() as folder:
        judged = verdicts(parser.parse_args(), Path(folder))
    print(verdict_table(judged))
    return 0 if all(verdict.met or verdict.allowed for verdict in judged) else 1


if __name__ == "__main__":
    sys.exit(main())
