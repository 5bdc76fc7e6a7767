"""The command lines of the benchmark and of the comparison of two builds, and what they choose to measure."""

import argparse
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from benchmark.kernels import KERNELS
from benchmark.workloads import BATCHES, ENGINES, EXPERIMENTS, LOWER_TIERS, WORKLOADS, Cell, cells
from zoo.options import existing_file, model_parser

PARTS = ("latency", "tiers", "storage", "blit", "kernels", *EXPERIMENTS)


@dataclass(frozen=True)
class Selection:
    cells: list[Cell]
    sustained: list[Cell]
    kernels: list[str]
    kernel_engines: list[str]
    experiments: list[str]
    blit: bool = False


def kernel_prefix(text: str) -> str:
    if not any(name.startswith(text) for name in KERNELS):
        raise argparse.ArgumentTypeError(f"no kernel's name begins with {text!r}; there are {', '.join(KERNELS)}")
    return text


def positive(text: str) -> int:
    if int(text) <= 0:
        raise argparse.ArgumentTypeError(f"{text} is not positive")
    return int(text)


def common_parser(module: str, description: str | None, parts: list[str]) -> argparse.ArgumentParser:
    parser = model_parser(description, dict.fromkeys([*WORKLOADS, *EXPERIMENTS.values()]))
    parser.prog = f"python -m {module}"
    add = parser.add_argument
    add("--parts", nargs="+", choices=parts, default=parts, help="default: all")
    add("--batches", nargs="+", type=int, choices=BATCHES, default=BATCHES, help="default: both")
    add("--kernels", nargs="+", type=kernel_prefix, default=[""], metavar="PREFIX", help="default: all")
    add("--time-limit", type=positive, default=300, metavar="SECONDS", help="for one step of one engine")
    add("--jobs", type=positive, default=os.cpu_count(), metavar="N", help="steps at once, before the timing begins")
    return parser


def benchmark_arguments(words: list[str], description: str | None = None) -> argparse.Namespace:
    parser = common_parser("benchmark", description, list(PARTS))
    add = parser.add_argument
    add("--json", type=Path, default=Path("build/benchmark.json"), metavar="FILE", help="the results")
    add("--update", action="store_true", help="keep the figures in the JSON that are not measured again")
    add("--profiles", type=Path, metavar="FILE", help="also write every model's `hekla profile --json` here")
    add("--engines", nargs="+", choices=ENGINES, default=ENGINES, help="default: all")
    add("--compiled", nargs="+", choices=WORKLOADS, default=WORKLOADS, metavar="NAME", help="torch.compile's models")
    add("--sustained", choices=("none", "main", "all"), default="main", help="main: the first six at batch 1")
    add("--tuned", nargs="+", choices=WORKLOADS, default=[], metavar="NAME", help="also time these after `hekla tune`")
    return parser.parse_args(words)


def baseline_arguments(words: list[str], description: str | None = None) -> argparse.Namespace:
    # A process can import only one build's package.
    parser = common_parser("benchmark.baseline", description, [part for part in PARTS if part != "hosts"])
    parser.add_argument("--baseline", type=existing_file, required=True, metavar="PATH", help="the older program")
    parser.add_argument("--rounds", type=positive, default=3, metavar="N", help="timings of each figure by each build")
    parser.set_defaults(engines=["hekla"], sustained="none", tuned=[], compiled=[])
    return parser.parse_args(words)


def select(arguments: argparse.Namespace) -> Selection:
    parts, engines = arguments.parts, [engine for engine in ENGINES if engine in arguments.engines]
    tiers = [*(["fp16"] if "latency" in parts else []), *(LOWER_TIERS if "tiers" in parts else [])]
    tiers += ["image"] if "storage" in parts else []
    tiers += ["tuned"] if arguments.tuned else []
    models = [name for name in dict.fromkeys(arguments.names) if name in WORKLOADS]
    chosen = list(cells(models, engines, sorted(set(arguments.batches)), tiers))
    chosen = [cell for cell in chosen if cell.tier != "tuned" or cell.model in arguments.tuned]
    chosen = [cell for cell in chosen if cell.engine != "compile" or cell.model in arguments.compiled]
    usual = [cell for cell in chosen if cell.tier == "fp16"]
    main_cells = [cell for cell in usual if cell.batch == 1 and WORKLOADS[cell.model].main]
    kernel_engines = [engine for engine in engines if engine in ("hekla", "cuda") and "kernels" in parts]
    selection = Selection(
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
    if not (selection.cells or selection.kernels or selection.experiments or selection.blit):
        sys.exit("benchmark: these models, parts, engines and batches leave nothing to measure")
    return selection
