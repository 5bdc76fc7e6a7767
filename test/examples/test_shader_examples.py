"""The examples of a user's shader, a user's operator and drawing."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

EXAMPLES = Path(__file__).parents[2] / "examples"
SETTINGS = [[], ["--storage", "image", "--precision", "fp16"]]


def run_script(program, script, *arguments):
    environment = os.environ | {"PATH": f"{program.parent}{os.pathsep}{os.environ['PATH']}", "HEKLA_VALIDATE": "1"}
    return subprocess.check_output([sys.executable, EXAMPLES / script, *arguments], text=True, env=environment)


def test_blur(command):
    picture = np.random.default_rng(0).integers(0, 256, (9, 13, 4), np.uint8)
    np.save(command.folder / "picture.npy", picture)
    np.save(command.folder / "blank.npy", np.zeros(picture.shape, np.float32))
    np.save(command.folder / "gain.npy", np.float32([2]))
    options = "--groups 2,2,1 --spec 0=2 --push gain.npy --bind 0:0=picture.npy 1:0=blank.npy -o out"
    command.succeed("kernel", EXAMPLES / "kernel/blur.comp", *options.split())
    padded = np.pad(picture / 255, [(0, 0), (2, 2), (0, 0)], "edge")
    expected = 2 * np.lib.stride_tricks.sliding_window_view(padded, 5, 1).mean(-1)
    np.testing.assert_allclose(np.load(command.folder / "out/1_0.npy"), expected, atol=1e-5)


@pytest.mark.parametrize("options", SETTINGS)
def test_snake(program, options):
    assert float(run_script(program, "operator/run_snake.py", *options).split()[-1]) < (5e-3 if options else 1e-4)


@pytest.mark.parametrize("options", SETTINGS)
def test_torus(program, tmp_path, options):
    run_script(program, "render/render_torus.py", tmp_path / "device.png", *options)
    run_script(program, "render/render_torus.py", tmp_path / "reference.png", "--device", "reference")
    device, reference = (np.asarray(Image.open(tmp_path / name), int) for name in ["device.png", "reference.png"])
    assert 0.2 < reference.any(-1).mean() < 0.6
    # A device may put an edge on the other side of a pixel's centre.
    assert (abs(device - reference).max(-1) > 3).mean() < 0.005
