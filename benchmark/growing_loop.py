"""How the time and memory of a Loop that appends one number in each iteration grow with the iterations."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from benchmark.targets import Verdict, at_most

ITERATIONS = (400, 4000)
MOST_GROWTH = 12
ROUNDS = 9
MODEL = """
<ir_version: 10, opset_import: ["": 18]>
counting (float[1] start, float end) => (float[n] numbers) <bool go = {1}, float[1] one = {1}> {
  numbers = Loop<body = append (int64 i, bool go_in, float[m] known) => (bool go_out, float[k] longer) {
    greatest = ReduceMax(known)
    next = Add(greatest, one)
    longer = Concat<axis = 0>(known, next)
    last = Squeeze(next)
    go_out = Less(last, end)
  }>("", go, start)
}
"""


def measure(hekla: Path, folder: Path, iterations: int) -> dict[str, float]:
    np.savez(folder / "loop.npz", start=np.zeros(1, np.float32), end=np.float32(iterations))
    arguments = ["loop.onnx", "-i", "loop.npz"]
    subprocess.run([hekla, "run", *arguments, "-o", "numbers.npz"], cwd=folder, check=True, capture_output=True)
    with np.load(folder / "numbers.npz") as outputs:
        if not np.array_equal(outputs["numbers"], np.arange(iterations + 1)):
            sys.exit(f"benchmark: the loop of {iterations} iterations gives other numbers")
    command = [str(hekla), "bench", *arguments, "--runs", "5", "--json"]
    # On one core: lavapipe's threads would spend most of the time waking each other, which varies and hides the growth.
    pinned = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), *command]
    with subprocess.Popen(pinned, cwd=folder, stdout=subprocess.PIPE, text=True) as bench:
        assert bench.stdout is not None
        printed = bench.stdout.read()
        _, status, usage = os.wait4(bench.pid, 0)
    if status != 0:
        sys.exit("benchmark: hekla bench failed on the growing loop")
    report = json.loads(printed)
    return {
        "first run, ms": report["first_run_ms"],
        "steady run, ms": report["median_ms"],
        "peak memory, MiB": usage.ru_maxrss / 1024,
    }


def verdicts(hekla: Path, folder: Path) -> Iterator[Verdict]:
    onnx.save(onnx.parser.parse_model(MODEL), folder / "loop.onnx")
    rounds = [[measure(hekla, folder, iterations) for iterations in ITERATIONS] for _ in range(ROUNDS)]
    for name in rounds[0][0]:
        # The least counts, since whatever else the machine does only adds time.
        short, long = (min(record[name] for record in records) for records in zip(*rounds, strict=True))
        subject = f"growing loop, {name}: 4,000 iterations over 400"
        yield at_most(subject, MOST_GROWTH, long / short, {}, f" ({short:.0f} and {long:.0f})")
