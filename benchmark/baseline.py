"""Times two builds of Hekla in turn on one card, and judges whether the newer has lost speed."""

import sys
import tempfile
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmark import blit
from benchmark.clock import has_nvidia_card, hold_full_clock
from benchmark.hekla_program import Hekla, Job
from benchmark.kernels import KERNELS, kernel_sample
from benchmark.options import baseline_arguments, select
from benchmark.samples import Sample, export, model_sample
from benchmark.suite import WARMUP_SECONDS
from benchmark.worker import FEW_THREADS, MeasurementError, Worker
from benchmark.workloads import EXPERIMENTS, WORKLOADS, Cell, Record

MOST_LOSS = 0.03
RUNS = 200
TIMES = ("median_ms", "microseconds", "empty_ms", "warm_ms", "extra_ms", "ms_per_token", *blit.FIRST_CHANNELS)

Timer = Callable[[], Record]
# Checks a build's outputs, and returns what times it.
Subject = Callable[[Hekla], Timer]


def cell_timer(cell: Cell, sample: Sample, hekla: Hekla) -> Timer:
    job = Job.of_cell(hekla, sample, cell)
    job.check()
    return partial(job.bench, "--warmup", str(WARMUP_SECONDS), "--runs", str(RUNS))


def kernel_timer(name: str, sample: Sample, hekla: Hekla) -> Timer:
    job = Job.create(hekla, sample, KERNELS[name].batch)
    job.check()
    return job.kernel_time


def subjects(arguments: Namespace, folder: Path) -> Iterator[tuple[str, Subject]]:
    selection, exports = select(arguments), arguments.exports

    def new_folder() -> Path:
        return Path(tempfile.mkdtemp(dir=folder))

    def sample_of(name: str) -> Sample:
        if name in KERNELS:
            return kernel_sample(KERNELS[name], new_folder())
        with closing(Worker(new_folder() / "log", arguments.time_limit, FEW_THREADS)) as worker:
            if name in WORKLOADS:
                return worker.call(model_sample, name, exports, new_folder())
            return Sample(worker.call(export, name, exports), new_folder())

    def experiment_timer(name: str, sample: Sample, hekla: Hekla) -> Timer:
        if name == "startup":
            return lambda: Job.create(hekla, sample, 1).first_results()
        return partial(hekla.experiment, name, sample.model, new_folder())

    models = [*(cell.model for cell in selection.cells), *(EXPERIMENTS[name] for name in selection.experiments)]
    names = list(dict.fromkeys([*models, *selection.kernels]))
    with ThreadPoolExecutor(arguments.jobs) as pool:
        samples = dict(zip(names, pool.map(sample_of, names), strict=True))
    yield from ((str(cell), partial(cell_timer, cell, samples[cell.model])) for cell in selection.cells)
    yield from ((name, partial(kernel_timer, name, samples[name])) for name in selection.kernels)
    yield from ((name, partial(experiment_timer, name, samples[EXPERIMENTS[name]])) for name in selection.experiments)
    if selection.blit:
        yield "blit", lambda hekla: lambda: blit.measure(hekla, new_folder())


def holds(title: str, old: Timer, new: Timer, rounds: int) -> bool:
    """Prints every round. The least counts, since whatever else the machine does only adds time."""
    records: tuple[list[Record], list[Record]] = [], []
    for index in range(rounds):
        for side in (0, 1) if index % 2 == 0 else (1, 0):
            records[side].append((old, new)[side]())

    def listed(times: Sequence[float]) -> str:
        return " ".join(f"{time:.4g}" for time in times)

    held = True
    for key in [key for key in TIMES if key in records[0][0]]:
        before, after = ([record[key] for record in side] for side in records)
        loss = min(after) / min(before) - 1
        held &= loss <= MOST_LOSS
        verdict = "" if loss <= MOST_LOSS else " LOST"
        print(f"{title}, {key}: {listed(before)} -> {listed(after)}: {loss:+.1%}{verdict}", flush=True)
    return held


def main() -> int:
    arguments = baseline_arguments(sys.argv[1:], __doc__)
    builds = [Hekla(path, arguments.device, arguments.time_limit) for path in (arguments.baseline, arguments.hekla)]
    try:
        with tempfile.TemporaryDirectory() as name:
            folder = Path(name)
            chosen = dict(subjects(arguments, folder))
            with ThreadPoolExecutor(arguments.jobs) as pool:
                timers = {title: [pool.submit(subject, build) for build in builds] for title, subject in chosen.items()}
            with closing(Worker(folder / "log", arguments.time_limit)) as holder:
                if has_nvidia_card():
                    holder.call(hold_full_clock)
                held = [
                    holds(title, old.result(), new.result(), arguments.rounds) for title, (old, new) in timers.items()
                ]
    except (MeasurementError, OSError) as error:
        sys.exit(f"benchmark: {error}")
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
