"""Models past the stated limits, and the weakest device."""

import json
import re
import resource

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import hekla
from benchmark.oversized import MEMORY_CAP, OVERSIZED, write_case


@pytest.mark.parametrize("name", OVERSIZED)
def test_refused_under_a_memory_cap(command, name):
    arguments = write_case(name, command.folder)
    cap = (MEMORY_CAP, MEMORY_CAP)
    assert OVERSIZED[name][1] in command.refuse(
        *arguments, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, cap)
    )


def test_weight_of_two_bindings_under_minimum_limits(command):
    """Tied, as a language model's is: rows are gathered from it, and then multiplied by all of it."""
    table = np.random.default_rng(0).integers(-3, 4, (70_000, 512), np.int8).astype(np.float32)
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18]>
        g (int64[3] i) => (float[3, 70000] y) { rows = Gather(table, i) y = Gemm<transB = 1>(rows, table) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    indices = np.array([0, 65_536, -1])
    np.save(command.folder / "i.npy", indices)
    command.succeed("run", command.save(model), "-i", "i=i.npy", "-o", "out", "--limits", "minimum")
    assert_array_equal(np.load(command.folder / "out/y.npy"), table[indices] @ table.T)


def test_a_run_is_divided_on_request(command):
    model = command.save("g (float[512, 512] x) => (float[512, 512] y) { y = MatMul(x, x) }")
    reports = [
        command.succeed("bench", model, "--runs", "1", "--json", *more) for more in ([], ["--submission", "1e-5"])
    ]
    whole, divided = (json.loads(report.stdout)["submits"] for report in reports)
    assert whole == 1 < divided


def test_a_memory_limit_makes_bands_or_is_refused_with_the_least(command):
    random = np.random.default_rng(0)
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18]>
        g (float[1, 1, 256, 16] x) => (float[1, 1, 256, 16] y) {
            wide = Conv<pads = [1, 1, 1, 1]>(x, up) y = Conv<pads = [1, 1, 1, 1]>(wide, down) }""")
    for name, shape in {"up": (64, 1, 3, 3), "down": (1, 64, 3, 3)}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.float32(random.integers(-2, 3, shape)), name))
    x = np.float32(random.integers(-2, 3, (1, 1, 256, 16)))
    np.save(command.folder / "x.npy", x)
    arguments = [command.save(model), "-i", "x=x.npy"]
    command.succeed("run", *arguments, "-o", "whole")
    command.succeed("run", *arguments, "-o", "bands", "--memory-limit", "512KiB")
    wanted = np.load(command.folder / "whole/y.npy")
    assert_array_equal(np.load(command.folder / "bands/y.npy"), wanted)
    assert (
        "bands, to fit the memory" in command.succeed("inspect", *arguments, "--plan", "--memory-limit", "500kB").stdout
    )

    refusal = command.refuse("run", *arguments, "-o", "none", "--memory-limit", "2kB")
    least = int(re.search(r"need at least (\d+) bytes .* the memory limit is 2000 bytes", refusal)[1])
    session = hekla.Session(model.SerializeToString(), memory_limit=least)
    assert_array_equal(session.run({"x": x})["y"], wanted)
    assert session.statistics().activation_bytes <= least
