"""What a host does to the process around a session: forks, signals and other libraries."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

import hekla
from scripts.vendor import libraries_of

NEGATE = "g (float[] x) => (float[] y) { y = Neg(x) }"
FORKING = """import hekla, numpy, os, signal, sys
ONES = {"x": numpy.ones(9999, numpy.float32)}

def in_child(work):
    "Prints what the child returns or raises."
    if (child := os.fork()) == 0:
        signal.alarm(60)
        try:
            print(work())
        except Exception as error:
            print("spawn" if "spawn" in str(error) else error)
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0
"""


def printed(command, script):
    environment = os.environ | {"HEKLA_SOFTWARE_DEVICES": "1"}
    arguments = [sys.executable, "-u", "-c", script]
    return subprocess.check_output(arguments, cwd=command.folder, env=environment, text=True, timeout=120).splitlines()


def test_a_forked_child_exits_and_is_told_to_use_spawn(command):
    command.save(NEGATE)
    script = """
session = hekla.Session("model.onnx", device=hekla.Device())
kept = session.run(ONES)
in_child(lambda: kept.pop("y").sum())
in_child(lambda: session.run(ONES))
in_child(lambda: session.allocate([1]))
in_child(lambda: hekla.Session("model.onnx", device=session.device))
in_child(hekla.Device)
in_child(hekla.list_devices)
in_child(lambda: hekla.Session("model.onnx", device="reference").run(ONES)["y"].sum())
print(session.run(ONES)["y"].sum())"""
    assert printed(command, FORKING + script) == ["-9999.0", *["spawn"] * 5, "-9999.0", "-9999.0"]


def test_a_child_works_if_no_device_was_open(command):
    command.save(NEGATE)
    script = """
hekla.list_devices()
in_child(lambda: hekla.Session("model.onnx").run(ONES)["y"].sum())"""
    assert printed(command, FORKING + script) == ["-9999.0"]


def test_the_provider_tells_a_forked_child_too(command):
    command.save(NEGATE)
    script = """
import onnxruntime
onnxruntime.register_execution_provider_library("hekla", hekla.onnxruntime.get_library_path())
options = onnxruntime.SessionOptions()
options.intra_op_num_threads = 1
options.add_provider_for_devices([d for d in onnxruntime.get_ep_devices() if "Hekla" in d.ep_name], {})
session = onnxruntime.InferenceSession("model.onnx", options, enable_fallback=False)
session.run(None, ONES)
in_child(lambda: None)
in_child(lambda: session.run(None, ONES))
in_child(lambda: onnxruntime.InferenceSession("model.onnx", options, enable_fallback=False))"""
    assert printed(command, FORKING + script) == ["None", "spawn", "spawn"]


@pytest.mark.parametrize("device", [None, "reference"])
def test_signals_are_handled_during_a_run(command, device):
    command.save("""g (float[] x, int64 n) => (float[] y) {
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[] a) => (bool d, float[] z) {
            d = Identity(c) z = MatMul(a, x)
        }>
    }""")
    # The first signal's handler returns, and the second's raises.
    script = f"""import hekla, numpy, signal
session = hekla.Session("model.onnx", device={device!r}, submission_seconds=1e-6)
def first(*arguments):
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.15)
    try:
        session.state()
    except hekla.Error as error:
        print(error)
signal.signal(signal.SIGALRM, first)
x = numpy.eye(512, dtype=numpy.float32)
signal.setitimer(signal.ITIMER_REAL, 0.15)
try:
    session.run({{"x": x, "n": 4000}})
except KeyboardInterrupt:
    print(session.run({{"x": x[:4, :4], "n": 2}})["y"].sum())"""
    assert printed(command, script) == ["a handler cannot use the session whose run it has interrupted", "4.0"]


def test_no_library_has_a_unique_symbol_of_protocol_buffers():
    """It would bind to that of another version, such as the one inside PyTorch, however the two are loaded."""
    libraries = libraries_of(Path(hekla._native.__file__))
    assert any(name.startswith("libhekla_onnx") for name in libraries)
    for path in (path for name, path in libraries.items() if "hekla" in name or "proto" in name):
        with path.open("rb") as file:
            symbols = ELFFile(file).get_section_by_name(".dynsym").iter_symbols()
            assert not [own.name for own in symbols if "protobuf" in own.name and own["st_info"]["bind"] == "STB_LOOS"]
