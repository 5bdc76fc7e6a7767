"""Measures latency at batch 1 in fp16, host to host, against the targets for an H100 and beside PyTorch."""

import json
import sys
from pathlib import Path
from typing import Any

import torch

# Run as a script, this file has only its own folder on the path.
sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from benchmark import cuda_graph
from benchmark.clock import with_clock
from zoo.accuracy import TOLERANCES, expected_outputs, relative_error
from zoo.catalog import MODELS
from zoo.inputs import describe_shape
from zoo.options import model_parser
from zoo.program import Program, ProgramError

TARGETS_MS = {"resnet50": 1.5, "minilm": 1.0}
SUSTAINED_SECONDS = 5
# Each column's key in a measurement, and its format.
COLUMNS = {
    "median_ms": ".3f",
    "p99_ms": ".3f",
    "device_ms": ".3f",
    "clock_mhz": "d",
    "dispatches": "d",
    "submits": "d",
    "error": ".1e",
}

Measurement = dict[str, Any]


def print_row(model: str, engine: str, cells: list[str]) -> None:
    print(f"{model:<10}{engine:<20}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def report(model: str, engine: str, measurement: Measurement) -> Measurement:
    cells = ["-" if measurement.get(key) is None else format(measurement[key], form) for key, form in COLUMNS.items()]
    print_row(model, engine, cells)
    return measurement


def measure_model(program: Program, name: str, exports: Path, *, quick: bool) -> dict[str, Measurement]:
    """Times nothing if Hekla's output is wrong."""
    model = MODELS[name]
    inputs = model.cases[0]
    file = model.source.onnx_file(exports / name, seeded=True)
    expected = expected_outputs(file, inputs)
    # This run also fills the pipeline cache, so that the next is timed before the clock begins to sink.
    error = relative_error(program.run(file, inputs, "fp16"), expected)
    if error > TOLERANCES["fp16"]:
        raise ProgramError(f"the output differs from ONNX Runtime's by {error:.1e}")

    results = {}

    def bench(engine: str, *options: str) -> None:
        measurement = with_clock(lambda: program.bench(file, inputs, "fp16", *options))
        results[engine] = report(name, engine, measurement | {"error": error})

    bench("hekla")
    if quick:
        return results
    bench("hekla, sustained", "--warmup", str(SUSTAINED_SECONDS))
    if torch.cuda.is_available():
        network = model.source.network(seeded=True)
        run = cuda_graph.capture(network, inputs)
        measurement = with_clock(lambda: cuda_graph.measure(run))
        measurement["error"] = relative_error({network.output: run()}, expected)
        results["PyTorch CUDA graph"] = report(name, "PyTorch CUDA graph", measurement)
    return results


def judge(name: str, measurement: Measurement) -> tuple[bool, str]:
    median, submits = measurement["median_ms"], measurement["submits"]
    met = median <= TARGETS_MS[name] and submits == 1
    return met, f"{median:.3f} ms in {submits} submit(s) on {measurement['device']}"


def main() -> int:
    parser = model_parser(__doc__, TARGETS_MS)
    parser.add_argument("--json", type=Path, default=Path("build/latency.json"), metavar="FILE", help="the results")
    parser.add_argument("--quick", action="store_true", help="leave out the sustained figure and PyTorch")
    arguments = parser.parse_args()
    program = Program(arguments.hekla, arguments.device)
    arguments.json.parent.mkdir(parents=True, exist_ok=True)

    print_row("model", "engine", list(COLUMNS))
    results: dict[str, dict[str, Any]] = {}
    for name in arguments.names:
        try:
            measurements = measure_model(program, name, arguments.exports, quick=arguments.quick)
            met, outcome = judge(name, measurements["hekla"])
        except ProgramError as error:
            measurements, met, outcome = {}, False, str(error)
        results[name] = {
            "input": describe_shape(MODELS[name].cases[0]),
            "target_ms": TARGETS_MS[name],
            "met": met,
            "outcome": outcome,
            "measurements": measurements,
        }
        arguments.json.write_text(json.dumps(results) + "\n")

    print()
    for name, result in results.items():
        verdict = "met" if result["met"] else "MISSED"
        print(f"{name} {result['input']}: target {result['target_ms']} ms in 1 submit {verdict}: {result['outcome']}")
    return 0 if all(result["met"] for result in results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
