"""What `hekla bench` measures, and on which inputs."""

import json
import os
import pty
import subprocess
import time

import numpy as np
import pytest

MODEL = "g (float[batch, 4] a, float[batch, 4] b, float[4] c) => (float[batch, 4] y) { t = Add(a, b) y = Add(t, c) }"
BENCH = ("bench", "model.onnx")


@pytest.fixture(autouse=True)
def _model(command):
    command.save(MODEL)


def report(command, *arguments):
    result = command.succeed(*BENCH, "--json", *arguments)
    assert result.stderr == ""
    return json.loads(result.stdout)


def test_json_report(command):
    figures = report(command, "--shape", "a=3x4", "--runs", "7", "--precision", "fp16")
    assert figures["shapes"] == {"a": [3, 4], "b": [3, 4], "c": [4]}
    assert (figures["runs"], figures["submits"], figures["precision"]) == (7, 1, "fp16")
    assert figures["dispatches"] >= 1
    assert 0 < figures["live_bytes"] <= figures["activation_bytes"]
    assert figures["host_memory"] == "mapped"
    assert 0 < figures["median_ms"] <= figures["p99_ms"]
    assert min(figures["load_ms"], figures["first_run_ms"]) > 0
    assert figures["device"] in command.succeed("devices").stdout
    assert {"device_ms", "weight_bytes", "activation_bytes"} <= figures.keys()


def test_symbol_takes_its_size_from_a_file(command):
    np.save(command.folder / "b.npy", np.ones((5, 4), np.float32))
    assert report(command, "-i", "b=b.npy", "--runs", "1", "--device", "reference")["shapes"]["a"] == [5, 4]


def test_warm_up_and_default_duration(command):
    start = time.monotonic()
    figures = report(command, "--shape", "a=1x4", "--warmup", "0.5", "--device", "reference")
    assert time.monotonic() - start >= 1.5
    assert figures["runs"] >= 5


def test_progress_is_drawn_on_a_terminal_and_erased(command):
    screen, terminal = pty.openpty()
    arguments = (*BENCH, "--shape", "a=1x4", "--runs", "3", "--device", "reference")
    result = command.call(*arguments, capture_output=False, stdout=subprocess.PIPE, stderr=terminal)
    os.set_blocking(screen, False)
    drawn = os.read(screen, 65536)
    os.close(screen)
    os.close(terminal)
    assert "over 3 runs" in result.stdout
    assert b"timing" in drawn
    assert b"\n" not in drawn
    assert drawn.endswith(b"\r\x1b[K")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "--shape a=1x4"),
        (["--shape", "a=3,4"], "a=3,4"),
        (["--shape", "a=-1x4"], "a=-1x4"),
        (["--shape", "3x4"], "NAME="),
        (["--shape", "a=4"], "[batch, 4]"),
        (["--shape", "d=3x4"], '"d"'),
        (["--shape", "a=3x4", "--shape", "a=2x4"], "twice"),
        (["--shape", "a=3x4", "--runs", "0"], "--runs"),
    ],
)
def test_bad_arguments(command, arguments, cause):
    assert cause in command.refuse(*BENCH, *arguments)
