"""Times Hekla beside PyTorch under a CUDA graph, ncnn and ONNX Runtime's WebGPU provider, and judges the targets."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmark.hekla_program import Hekla
from benchmark.kernels import KERNELS
from benchmark.results import Results
from benchmark.suite import EXPERIMENTS, Selection, Suite
from benchmark.tables import blit_table, kernel_table, storage_table, verdict_table
from benchmark.targets import verdicts
from benchmark.worker import MeasurementError
from benchmark.workloads import BATCHES, ENGINES, LOWER_TIERS, WORKLOADS, cells
from zoo.options import model_parser

PARTS = ("latency", "tiers", "storage", "blit", "kernels", *EXPERIMENTS)


def kernel_prefix(text: str) -> str:
    if not any(name.startswith(text) for name in KERNELS):
        raise argparse.ArgumentTypeError(f"no kernel's name begins with {text!r}; there are {', '.join(KERNELS)}")
    return text


def positive(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def parse_arguments(words: list[str]) -> argparse.Namespace:
    parser = model_parser(__doc__, dict.fromkeys([*WORKLOADS, *EXPERIMENTS.values()]))
    parser.prog = "python -m benchmark"
    add = parser.add_argument
    add("--json", type=Path, default=Path("build/benchmark.json"), metavar="FILE", help="the results")
    add("--parts", nargs="+", choices=PARTS, default=PARTS, help="default: all")
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="default: all")
    add("--batches", nargs="+", type=int, choices=BATCHES, default=BATCHES, help="default: both")
    add("--kernels", nargs="+", type=kernel_prefix, default=[""], metavar="PREFIX", help="default: all")
    add("--sustained", choices=("none", "main", "all"), default="main", help="main: batch 1 where CUDA sets a target")
    add("--tuned", nargs="+", choices=WORKLOADS, default=[], metavar="NAME", help="also time these after `hekla tune`")
    add("--time-limit", type=positive, default=300, metavar="SECONDS", help="for one step of one engine")
    add("--jobs", type=positive, default=os.cpu_count(), metavar="N", help="steps at once, before the timing begins")
    return parser.parse_args(words)


def select(arguments: argparse.Namespace) -> Selection:
    parts, engines = arguments.parts, [engine for engine in ENGINES if engine in arguments.engines]
    tiers = [*(["fp16"] if "latency" in parts else []), *(LOWER_TIERS if "tiers" in parts else [])]
    tiers += ["image"] if "storage" in parts else []
    tiers += ["tuned"] if arguments.tuned else []
    models = [name for name in dict.fromkeys(arguments.names) if name in WORKLOADS]
    chosen = list(cells(models, engines, sorted(set(arguments.batches)), tiers))
    chosen = [cell for cell in chosen if cell.tier != "tuned" or cell.model in arguments.tuned]
    usual = [cell for cell in chosen if cell.tier == "fp16"]
    main_cells = [cell for cell in usual if cell.batch == 1 and WORKLOADS[cell.model].cuda_multiples]
    kernel_engines = [engine for engine in engines if engine in ("hekla", "cuda") and "kernels" in parts]
    return Selection(
        cells=chosen,
        sustained={"none": [], "main": main_cells, "all": usual}[arguments.sustained],
        kernels=[name for name in KERNELS if kernel_engines and name.startswith(tuple(arguments.kernels))],
        kernel_engines=kernel_engines,
        experiments=[
            name
            for name, model in EXPERIMENTS.items()
            if name in parts and model in arguments.names and "hekla" in engines
        ],
        blit="blit" in parts and "hekla" in engines,
    )


def main() -> int:
    arguments = parse_arguments(sys.argv[1:])
    selection = select(arguments)
    if not (selection.cells or selection.kernels or selection.experiments or selection.blit):
        sys.exit("benchmark: these models, parts, engines and batches leave nothing to measure")
    hekla = Hekla(arguments.hekla, arguments.device, arguments.time_limit)
    try:
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory() as folder:
            suite = Suite(hekla, selection, arguments.exports, Path(folder), arguments.json)
            results = Results(suite.run(arguments.jobs))
    except (MeasurementError, OSError) as error:
        sys.exit(f"benchmark: {error}")
    judged = [verdict for verdict in verdicts(results) if verdict.met is not None]
    print(
        "",
        *filter(None, [kernel_table(results), storage_table(results), blit_table(results), verdict_table(judged)]),
        sep="\n",
    )
    return 0 if all(verdict.met for verdict in judged) and not results.hekla_failures() else 1


if __name__ == "__main__":
    sys.exit(main())
