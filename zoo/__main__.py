"""Compares `hekla run` with ONNX Runtime on the CPU."""

import argparse
import dataclasses
import json
import multiprocessing
import os
import shlex
import sys
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

from zoo.accuracy import TOLERANCES
from zoo.catalog import MODELS
from zoo.evaluation import Report, evaluate
from zoo.options import model_parser
from zoo.program import Program
from zoo.store import Store

ROW = "{:<16} {:<8} {:<12} {:<9} {:>8} {:>8}  {}"


def parse_arguments() -> argparse.Namespace:
    parser = model_parser(__doc__, MODELS)
    parser.set_defaults(names=[])
    parser.add_argument("--seeded", action="store_true", help="export with seeded weights; needs no network")
    parser.add_argument("--precision", choices=list(TOLERANCES), help="only this one")
    parser.add_argument("--keep-fp32", metavar="PATTERN", help="in place of each model's own; empty for none")
    parser.add_argument("--run-options", type=shlex.split, default=[], metavar="TEXT", help="passed to `hekla run`")
    parser.add_argument("--jobs", type=int, default=1, metavar="N", help="models at a time")
    parser.add_argument("--json", type=Path, metavar="FILE", help="written after each model")
    arguments = parser.parse_args()
    if arguments.jobs < 1:
        parser.error("--jobs must be at least 1")
    if not arguments.names:
        arguments.names = [name for name, model in MODELS.items() if model.source.build or not arguments.seeded]
    return arguments


def print_report(report: Report) -> None:
    weights = "trained" if report.trained else "seeded"
    for outcome in report.outcomes:
        score = "" if outcome.score is None else f"{outcome.score:.4g}"
        verdict = "ok" if outcome.passed else outcome.failure or "MISS"
        print(
            ROW.format(report.name, weights, outcome.shape, outcome.precision, f"{outcome.error:.1e}", score, verdict)
        )
    kept = f", {report.fp32_share:.1%} of the arithmetic in fp32" if report.keep_fp32 else ""
    print(f"{report.name:<16}", f"FAILED: {report.failure}" if report.failure else f"{report.seconds:.0f} s{kept}")
    sys.stdout.flush()


def write_json(reports: list[Report], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    entries = {report.name: dataclasses.asdict(report) | {"passed": report.passed} for report in reports}
    path.write_text(json.dumps(entries, indent=1) + "\n")


def main() -> int:
    arguments = parse_arguments()
    program = Program(arguments.hekla, arguments.device, arguments.keep_fp32, tuple(arguments.run_options))
    store = Store(arguments.exports)
    precisions = [arguments.precision] if arguments.precision else list(TOLERANCES)
    os.environ.setdefault("OMP_NUM_THREADS", str(max(len(os.sched_getaffinity(0)) // arguments.jobs, 1)))

    print(ROW.format("model", "weights", "input", "precision", "error", "score", "").rstrip(), flush=True)
    reports = []
    with ProcessPoolExecutor(arguments.jobs, multiprocessing.get_context("spawn")) as pool:
        tasks = {
            pool.submit(evaluate, name, program, store, seeded=arguments.seeded, precisions=precisions): name
            for name in dict.fromkeys(arguments.names)
        }
        try:
            for task in as_completed(tasks):
                # A failed download or export costs only its own model.
                error = task.exception()
                reports.append(
                    Report(tasks[task], failure=f"{type(error).__name__}: {error}") if error else task.result()
                )
                print_report(reports[-1])
                if arguments.json:
                    write_json(reports, arguments.json)
        finally:
            pool.shutdown(cancel_futures=True)
    failed = sum(not report.passed for report in reports)
    print(f"{len(reports) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
