"""Times BERT-base and ResNet-50 after ONNX Runtime's quantizers and optimizer, over the plain model's time in fp16."""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import onnxruntime
from onnxruntime import quantization

from benchmark.samples import DISTINCT_ROWS, Sample, load_tensors, model_sample, repeat_rows, save_tensors
from benchmark.tables import verdict_table
from benchmark.targets import Verdict, time_at_most
from benchmark.worker import run_program
from zoo.accuracy import TOLERANCES, run_session, session_options
from zoo.inputs import Tensors
from zoo.options import model_parser
from zoo.store import make_once

TIME_LIMIT = 3600
# Codes that lie between two steps round either way, so two right runs of a quantized model differ by about as much as
# each does from the plain one. That distance is what is checked, as a multiple of ONNX Runtime's.
MOST_ERROR_OVER_ORACLE = 1.5


def dynamic(sample: Sample, target: Path) -> None:
    quantization.quantize_dynamic(sample.model, target)


def static(form: str, sample: Sample, target: Path) -> None:
    inputs = iter([sample.inputs(DISTINCT_ROWS)])
    reader = SimpleNamespace(get_next=lambda: next(inputs, None))
    quantization.quantize_static(sample.model, target, reader, quant_format=quantization.QuantFormat[form])


def optimized(sample: Sample, target: Path) -> None:
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(sample.model), "bert", opt_level=0).save_model_to_file(str(target))


@dataclass(frozen=True)
class Form:
    model: str
    write: Callable[[Sample, Path], None]
    targets: dict[int, float]
    """For each batch."""


FORMS = {
    "bert-dynamic": Form("bert", dynamic, {1: 1.6, 32: 1.2}),
    "resnet50-qdq": Form("resnet50", partial(static, "QDQ"), {1: 1.2, 32: 1.0}),
    "resnet50-qoperator": Form("resnet50", partial(static, "QOperator"), {1: 1.2, 32: 1.0}),
    "bert-optimized": Form("bert", optimized, {1: 1.03, 32: 1.03}),
}


def file_of(name: str, exports: Path, folder: Path) -> tuple[Sample, Path]:
    """The plain model's sample, in `folder`, and the file that the tool makes of it."""
    sample = model_sample(FORMS[name].model, exports, folder)
    return sample, make_once(sample.model.with_name(f"{name}.onnx"), partial(FORMS[name].write, sample))


def as_written(file: Path, inputs: Tensors) -> Tensors:
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return run_session(onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"]), inputs)


def milliseconds(arguments: argparse.Namespace, sample: Sample, file: Path, batch: int, tolerance: float) -> float:
    inputs, outputs = sample.folder / "batch.npz", sample.folder / "outputs.npz"
    save_tensors(inputs, sample.inputs(batch))
    words = [file, "-i", inputs, "--precision", "fp16", *(["--device", arguments.device] if arguments.device else [])]
    run_program([arguments.hekla, "run", *words, "-o", outputs], TIME_LIMIT, {})
    error = sample.check(load_tensors(outputs), batch, tolerance)
    timing = run_program([arguments.hekla, "bench", *words, "--json", "--runs", str(arguments.runs)], TIME_LIMIT, {})
    record = json.loads(timing)
    print(
        f"{file.name} at batch {batch} on {record['device']}: {record['median_ms']:.3f} ms in {record['dispatches']} "
        f"dispatches, {error:.1e} from the plain model in ONNX Runtime, where {tolerance:.1e} is allowed",
        flush=True,
    )
    return float(record["median_ms"])


def verdicts(arguments: argparse.Namespace, name: str, folder: Path) -> Iterator[Verdict]:
    form = FORMS[name]
    sample, file = file_of(name, arguments.exports, folder)
    for batch in arguments.batches:
        oracle = repeat_rows(as_written(file, sample.inputs(min(batch, DISTINCT_ROWS))), batch)
        tolerance = TOLERANCES["fp16"] + MOST_ERROR_OVER_ORACLE * sample.check(oracle, batch, 0.5)
        plain = milliseconds(arguments, sample, sample.model, batch, TOLERANCES["fp16"])
        ratio = milliseconds(arguments, sample, file, batch, tolerance) / plain
        yield time_at_most(f"{name} at batch {batch}: time over the plain model's", form.targets[batch], ratio, {})


def main() -> int:
    parser = model_parser(__doc__, FORMS)
    parser.prog = "python -m benchmark.quantized"
    parser.add_argument("--batches", nargs="+", type=int, choices=[1, 32], default=[1, 32])
    parser.add_argument("--runs", type=int, default=200, help="default: 200")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        judged = [verdict for name in arguments.names for verdict in verdicts(arguments, name, Path(folder))]
    print(verdict_table(judged))
    return 0 if all(verdict.met or verdict.allowed for verdict in judged) else 1


if __name__ == "__main__":
    sys.exit(main())
