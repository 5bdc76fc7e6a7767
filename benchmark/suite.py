"""The order of a run: first all that is not timed, on every core; then one timing at a time."""

import json
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from benchmark import blit, hosts, ncnn_conversion, peers
from benchmark.clock import Clock, has_nvidia_card, hold_full_clock
from benchmark.hekla_program import Hekla, Job
from benchmark.kernels import KERNELS, kernel_sample, product
from benchmark.options import Selection
from benchmark.samples import Sample, export, model_sample
from benchmark.worker import MeasurementError, Worker, describe
from benchmark.workloads import EXPERIMENTS, WORKLOADS, Cell, Record

Result = TypeVar("Result")

WARMUP_SECONDS = 0.1
SUSTAINED_SECONDS = 5.0
TIMING_KEYS = ("median_ms", "p99_ms", "device_ms", "runs")
# Processes that run side by side must not each start a thread for every core.
FEW_THREADS = {"OMP_NUM_THREADS": "4"}
ENVIRONMENTS = {"cuda": FEW_THREADS, "ncnn": {}, "webgpu": {"VK_LOADER_DEBUG": "driver"}}


class Suite:
    def __init__(self, hekla: Hekla, selection: Selection, exports: Path, folder: Path, output: Path) -> None:
        self.hekla, self.selection, self.exports, self.folder, self.output = hekla, selection, exports, folder, output
        self.cells: dict[Cell, Record] = {cell: cell._asdict() for cell in selection.cells}
        self.results: Record = {"cells": list(self.cells.values()), "kernels": {}, "seconds": {}}
        self.clock = Clock()
        self.samples: dict[str, Future[Sample]] = {}
        self.conversions: dict[str, Future[None]] = {}
        # By cell or by a kernel's name.
        self.jobs: dict[Cell | str, Job] = {}
        # A peer's batches share a process, and so the weights.
        self.workers = {
            cell._replace(batch=1): self.new_worker(ENVIRONMENTS[cell.engine])
            for cell in selection.cells
            if cell.engine != "hekla"
        }

    def run(self, threads: int) -> Record:
        with ExitStack() as stack:
            stack.callback(self.clock.close)
            for worker in self.workers.values():
                stack.callback(worker.close)
            self.find_device()
            with self.phase("preparation"), ThreadPoolExecutor(threads) as pool:
                self.prepare(pool)
            with self.full_clock():
                with self.phase("latency"):
                    self.time_cells()
                with self.phase("kernels"):
                    self.time_kernels()
                with self.phase("experiments"):
                    for name in self.selection.experiments:
                        self.record(name, self.results.setdefault(name, {}), partial(self.experiment, name))
                    if self.selection.blit:
                        measure = partial(blit.measure, self.hekla, self.new_folder())
                        self.record("blit", self.results.setdefault("blit", {}), measure)
            with self.phase("sustained"):
                for cell in self.selection.sustained:
                    if cell.engine != "cuda":
                        self.time_cell(cell, "sustained", SUSTAINED_SECONDS)
        return self.results

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def new_worker(self, environment: dict[str, str]) -> Worker:
        return Worker(self.new_folder() / "log", self.hekla.time_limit, environment)

    def isolated(self, function: Callable[..., Result], *arguments: Any) -> Result:
        with closing(self.new_worker(FEW_THREADS)) as worker:
            return worker.call(function, *arguments)

    def save(self) -> None:
        partial_file = self.output.with_name(self.output.name + ".partial")
        partial_file.write_text(json.dumps(self.results, indent=1) + "\n")
        partial_file.replace(self.output)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.results["seconds"][name] = round(time.monotonic() - start, 1)
        print(f"{name} took {self.results['seconds'][name]} s", flush=True)
        self.save()

    @contextmanager
    def full_clock(self) -> Iterator[None]:
        with closing(self.new_worker({})) as holder:
            if has_nvidia_card():
                self.attempt("holding the clock", {}, partial(holder.call, hold_full_clock))
            yield

    def attempt(self, title: str, record: Record, step: Callable[[], Record | None]) -> bool:
        """Adds what a step returns to a record, or else why it failed, which ends the record's steps."""
        if "failure" not in record:
            try:
                record.update(step() or {})
            except Exception as error:
                record["failure"] = describe(error)
                print(f"{title}: {record['failure']}", flush=True)
        return "failure" not in record

    def record(self, title: str, record: Record, step: Callable[[], Record]) -> None:
        self.attempt(title, record, step)
        self.save()

    def find_device(self) -> None:
        _, kernel = product(8, 8, 8)
        report = Job.create(self.hekla, kernel_sample(kernel, self.new_folder()), kernel.batch).bench("--runs", "1")
        self.results |= {"device": report["device"], "driver": report["driver"]}

    def prepare(self, pool: ThreadPoolExecutor) -> None:
        """The pool starts its work in order, and each piece comes after those that it waits for."""
        experiments = [EXPERIMENTS[name] for name in self.selection.experiments]
        for model in dict.fromkeys([*(cell.model for cell in self.cells), *experiments]):
            if model not in WORKLOADS:
                pool.submit(self.isolated, export, model, self.exports)
                continue
            batch = max((cell.batch for cell in self.cells if cell.model == model), default=1)
            folder = self.folder / model
            folder.mkdir()
            self.samples[model] = pool.submit(self.isolated, model_sample, model, self.exports, folder, batch)
        for model in dict.fromkeys(cell.model for cell in self.cells if cell.engine == "ncnn"):
            self.conversions[model] = pool.submit(self.convert, model)
        for name in self.selection.kernels:
            self.results["kernels"][name] = {engine: {} for engine in self.selection.kernel_engines}
            self.samples[name] = pool.submit(kernel_sample, KERNELS[name], self.new_folder())
        for name in self.selection.kernels if "hekla" in self.selection.kernel_engines else []:
            pool.submit(self.attempt, name, self.results["kernels"][name]["hekla"], partial(self.check_kernel, name))
        # Peers take longest to load.
        for shared in self.workers:
            pool.submit(self.check_cells, [cell for cell in self.cells if cell._replace(batch=1) == shared])
        for cell in self.cells:
            if cell.engine == "hekla":
                pool.submit(self.check_cells, [cell])

    def convert(self, model: str) -> None:
        folder = self.folder / model / "ncnn"
        folder.mkdir()
        with closing(self.new_worker(FEW_THREADS)) as worker:
            ncnn_conversion.convert(model, folder, worker)

    def check_kernel(self, name: str) -> Record:
        self.jobs[name] = Job.create(self.hekla, self.samples[name].result(), KERNELS[name].batch)
        return self.jobs[name].check()

    def check_cells(self, cells: list[Cell]) -> None:
        for cell in cells:
            self.attempt(str(cell), self.cells[cell], partial(self.check_cell, cell))

    def check_cell(self, cell: Cell) -> Record | None:
        if cell.engine == "hekla":
            sample = self.samples[cell.model].result()
            self.jobs[cell] = Job.of_cell(self.hekla, sample, cell)
            return self.jobs[cell].check() | {"weights": sample.weights}
        if cell.engine == "cuda":
            if not has_nvidia_card():
                raise MeasurementError("there is no NVIDIA card")
            # cuDNN chooses its algorithms by timing them, so the capture and its check wait for a quiet device.
            self.worker(cell).call(peers.call, peers.MODULES["cuda"], "prepare", cell.model)
            return None
        if cell.engine == "ncnn":
            self.conversions[cell.model].result()
        self.worker(cell).call(peers.check, self.task(cell))
        return None

    def worker(self, cell: Cell) -> Worker:
        return self.workers[cell._replace(batch=1)]

    def task(self, cell: Cell) -> peers.Task:
        return peers.Task(cell, self.samples[cell.model].result(), self.results["device"], self.worker(cell).log)

    def time_cells(self) -> None:
        last_cuda_cells = {cell.model: cell for cell in self.cells if cell.engine == "cuda"}.values()
        for cell, record in self.cells.items():
            if cell.tier == "tuned":
                self.attempt(str(cell), record, partial(self.tune, cell))
            self.time_cell(cell, "back_to_back", WARMUP_SECONDS)
            # A CUDA context keeps the clock up, so none may be left when the Vulkan engines' sustained runs begin.
            if cell.engine == "cuda" and cell in self.selection.sustained:
                self.time_cell(cell, "sustained", SUSTAINED_SECONDS)
            if cell in last_cuda_cells:
                self.worker(cell).close()

    def tune(self, cell: Cell) -> Record:
        self.jobs[cell].tune()
        return self.jobs[cell].check()

    def time_cell(self, cell: Cell, key: str, warmup_seconds: float) -> None:
        def measure() -> Record:
            if cell.engine == "hekla":
                report = self.jobs[cell].bench("--warmup", str(warmup_seconds))
            else:
                report = self.worker(cell).call(peers.measure, self.task(cell), warmup_seconds)
            timing = {name: report.pop(name) for name in TIMING_KEYS if name in report}
            timing["clock_mhz"] = self.clock.recent_mhz()
            print(f"{cell}, {key.replace('_', ' ')}: {timing['median_ms']:.3f} ms", flush=True)
            return report | self.cells[cell] | {key: timing}

        self.record(str(cell), self.cells[cell], measure)

    def time_kernels(self) -> None:
        with closing(self.new_worker({})) as cuda:

            def measure(name: str, engine: str) -> Record:
                if engine == "hekla":
                    report = self.jobs[name].profile()
                elif has_nvidia_card():
                    sample = self.samples[name].result()
                    report = cuda.call(peers.call, "benchmark.cuda_kernels", "measure", KERNELS[name], sample)
                else:
                    raise MeasurementError("there is no NVIDIA card")
                return report | {"clock_mhz": self.clock.recent_mhz()}

            for name, records in self.results["kernels"].items():
                for engine, record in records.items():
                    self.record(f"{name} {engine}", record, partial(measure, name, engine))
                    # After some errors a CUDA context fails every later call.
                    if engine == "cuda" and "failure" in record:
                        cuda.close()

    def experiment(self, name: str) -> Record:
        model = EXPERIMENTS[name]
        if name == "startup":
            return Job.create(self.hekla, self.samples[model].result(), 1).first_results()
        if name == "hosts":
            return self.isolated(hosts.measure, Job.create(self.hekla, self.samples[model].result(), 1))
        return self.hekla.experiment(name, self.isolated(export, model, self.exports), self.new_folder())
