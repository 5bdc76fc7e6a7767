"""`hekla profile`."""

import json

import pytest

MODEL = "g (float[n, 8] x) => (float[n, 8] y) { s = Softmax(x)  t = Relu(s)  y = LogSoftmax(t) }"
MATMUL = "g (float[32, 64] a, float[64, 16] b) => (float[32, 16] y) { p = MatMul(a, b)  y = Softmax(p) }"


def test_lists_each_dispatch_with_its_nodes_and_time(command):
    lines = command.succeed("profile", command.save(MODEL), "--shape", "x=3x8").stdout.splitlines()
    rows = [line.split(maxsplit=7) for line in lines[1:]]
    assert [(level, tflops, rest) for level, _, tflops, *_, rest in rows[:2]] == [
        ("0", "-", "softmax 3x8 | s t"),
        ("1", "-", "log softmax 3x8 | y"),
    ]
    assert [row[0] for row in rows[2:]] == ["limit", "total"]
    assert float(rows[3][1]) > 0


def test_json_and_trace_give_the_rates_of_the_work_done(command):
    report = json.loads(command.succeed("profile", command.save(MATMUL), "--json", "--trace", "new/trace.json").stdout)
    assert report["device"] in command.succeed("devices").stdout
    rows = report["dispatches"]
    assert list(rows[0]) == [
        *["level", "kernel", "nodes", "microseconds", "tflops", "gbps"],
        *["share_of_limit", "registers", "spills", "statistics"],
    ]
    assert sum(row["tflops"] * row["microseconds"] * 1e6 for row in rows) == pytest.approx(2 * 32 * 64 * 16)
    assert rows[-1]["nodes"] == ["y"]
    assert rows[-1]["gbps"] * rows[-1]["microseconds"] * 1e3 == pytest.approx(2 * 32 * 16 * 4)

    events = json.loads((command.folder / "new/trace.json").read_text())["traceEvents"]
    phases, slices = ([event for event in events if event["ph"] == "X" and event["tid"] == tid] for tid in (1, 2))
    assert {"load", "plan", "compile", "record"} <= {event["name"] for event in phases if event["dur"] > 0}
    assert [event["args"] for event in slices] == rows
    assert [event["dur"] for event in slices] == pytest.approx([row["microseconds"] for row in rows], abs=0.07)
    assert [event["ts"] for event in slices[1:]] == [event["ts"] + event["dur"] for event in slices[:-1]]


def test_the_share_is_of_limits_that_are_measured_once(command):
    first, second = (json.loads(command.succeed("profile", command.save(MATMUL), "--json").stdout) for _ in range(2))
    limits = first["limits"]
    assert limits == second["limits"]
    for row in first["dispatches"]:
        shares = row["tflops"] / limits["scalar_tflops"], row["gbps"] / limits["gbps"]
        assert row["share_of_limit"] == pytest.approx(max(shares))
        assert 0 < row["share_of_limit"] < 1


def test_refuses_the_reference(command):
    assert "reference" in command.refuse("profile", command.save(MODEL), "--shape", "x=3x8", "--device", "reference")
