"""Caches in a bad state, and commands that are ended while they write."""

import os
import signal
import subprocess

import numpy as np
import onnx
import pytest

import hekla

MODEL = "g (float[n] x) => (float[n] y) { a = Softmax(x) y = Mul(a, x) }"


def start(command, cache, output="out", **options):
    words = [command.program, "run", "model.onnx", "-i", "x=x.npy", "-o", output]
    variables = os.environ | {"HEKLA_CACHE_DIR": str(cache)}
    return subprocess.Popen(
        words, cwd=command.folder, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, **options
    )


def check(command, process, output="out"):
    assert (process.communicate()[1], process.returncode) == (b"", 0)
    assert np.load(command.folder / output / "y.npy").tolist() == [0.5] * 4


@pytest.fixture
def cache(command):
    command.save(MODEL)
    np.save(command.folder / "x.npy", np.full(4, 2, np.float32))
    return command.folder / "cache"


def test_cache_that_processes_write_at_once(command, cache):
    processes = {f"out{index}": start(command, cache, f"out{index}") for index in range(4)}
    for output, process in processes.items():
        check(command, process, output)
    check(command, start(command, cache))
    probed = {".devices"} if hekla.Device().info.cooperative_matrices else set()
    assert {path.suffix for path in cache.iterdir()} == {".shaders", ".pipelines"} | probed


def test_cache_that_cannot_be_written(command, cache):
    # Permissions would not stop root. Folders in the files' places do, and so does a file in the folder's.
    check(command, start(command, cache))
    for path in list(cache.iterdir()):
        path.unlink()
        path.mkdir()
    check(command, start(command, cache))
    assert all(path.is_dir() and not path.name.startswith(".") for path in cache.iterdir())
    check(command, start(command, command.folder / "x.npy" / "cache"))


@pytest.mark.parametrize("subcommand", ["convert", "run"])
def test_killed_command_leaves_the_old_file_whole(command, subcommand):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 18]> g () => (float[n] y) { y = Identity(w) }')
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(1 << 24, np.float32), "w"))
    name, options = ("old.hekla", []) if subcommand == "convert" else ("old.npz", ["--device", "reference"])
    words = [command.program, subcommand, command.save(model), "-o", name, *options]
    old = command.folder / name
    # It is stopped as soon as it has begun to write, and may have finished by then.
    for _ in range(20):
        old.write_text("old")
        process = subprocess.Popen(words, cwd=command.folder, stdout=subprocess.DEVNULL)
        while process.poll() is None and not any(command.folder.glob(".hekla-*/*")):
            pass
        process.kill()
        if process.wait() == -signal.SIGKILL and old.stat().st_size < 1 << 26:
            assert old.read_bytes() == b"old"
            return
    pytest.fail("the command was never caught writing")
