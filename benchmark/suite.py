"""The order of a run: first all that is not timed; then one timing at a time, the most needed first."""

import json
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

from benchmark import blit, hosts, peers
from benchmark.clock import Clock, has_nvidia_card, hold_full_clock
from benchmark.hekla_program import Job
from benchmark.kernels import KERNELS, kernel_sample, product
from benchmark.preparation import Preparation
from benchmark.results import attempt
from benchmark.samples import export
from benchmark.worker import FEW_THREADS, MeasurementError, close_all
from benchmark.workloads import CUDA_PEERS, ENGINES, EXPERIMENTS, VULKAN_PEERS, Cell, Record

WARMUP_SECONDS = 0.1
SUSTAINED_SECONDS = 5.0
TIMING_KEYS = ("median_ms", "p99_ms", "device_ms", "runs")


class Suite:
    def __init__(self, prepared: Preparation) -> None:
        self.prepared = prepared
        self.hekla, self.selection, self.journal = prepared.hekla, prepared.selection, prepared.journal
        self.clock = Clock()

    def run(self, threads: int, profiles: Path | None) -> None:
        """A peer's processes end once it is timed, so that Hekla's figures are of a device that nothing else holds."""
        try:
            self.find_device()
            with self.phase("preparation"), ThreadPoolExecutor(threads) as pool:
                self.prepared.run(pool)
            with self.phase("CUDA"):
                self.time_cells(CUDA_PEERS)
                self.time_sustained(CUDA_PEERS)
                self.unload(CUDA_PEERS)
            if any(cell.engine in VULKAN_PEERS for cell in self.selection.cells):
                with self.phase("Vulkan peers"):
                    with self.full_clock():
                        self.time_cells(VULKAN_PEERS)
                    self.time_sustained(VULKAN_PEERS)
                    self.unload(VULKAN_PEERS)
            with self.full_clock():
                self.time_hekla()
            with self.phase("sustained"):
                self.time_sustained(("hekla",))
            if profiles:
                with self.phase("profiles"), self.full_clock():
                    self.save_profiles(profiles)
        finally:
            self.unload(tuple(ENGINES))
            self.clock.close()

    def time_hekla(self) -> None:
        with self.phase("Hekla"):
            self.time_cells(("hekla",))
        with self.phase("kernels"):
            self.time_kernels()
        with self.phase("experiments"):
            for name in self.selection.experiments:
                self.journal.json[name] = {}
                self.record(name, self.journal.json[name], partial(self.experiment, name))
            if self.selection.blit:
                self.journal.json["blit"] = {}
                measure = partial(blit.measure, self.hekla, self.prepared.new_folder())
                self.record("blit", self.journal.json["blit"], measure)

    @contextmanager
    def phase(self, name: str) -> Iterator[None]:
        start = time.monotonic()
        yield
        self.journal.json["seconds"][name] = round(time.monotonic() - start, 1)
        print(f"{name} took {self.journal.json['seconds'][name]} s", flush=True)
        self.journal.save()

    @contextmanager
    def full_clock(self) -> Iterator[None]:
        with closing(self.prepared.new_worker({})) as holder:
            if has_nvidia_card():
                attempt("holding the clock", {}, partial(holder.call, hold_full_clock))
            yield

    def unload(self, engines: tuple[str, ...]) -> None:
        close_all([worker for (_, engine), worker in self.prepared.workers.items() if engine in engines])

    def record(self, title: str, record: Record, step: Callable[[], Record]) -> None:
        attempt(title, record, step)
        self.journal.save()

    def find_device(self) -> None:
        _, kernel = product(8, 8, 8)
        sample = kernel_sample(kernel, self.prepared.new_folder())
        report = Job.create(self.hekla, sample, kernel.batch).bench("--runs", "1")
        self.journal.name_device(report["device"], report["driver"])

    def time_cells(self, engines: tuple[str, ...]) -> None:
        for cell in self.selection.cells:
            if cell.engine in engines:
                if cell.tier == "tuned":
                    attempt(str(cell), self.journal.cells[cell], partial(self.tune, cell))
                self.time_cell(cell, "back_to_back", WARMUP_SECONDS)

    def time_sustained(self, engines: tuple[str, ...]) -> None:
        for cell in self.selection.sustained:
            if cell.engine in engines:
                self.time_cell(cell, "sustained", SUSTAINED_SECONDS)

    def tune(self, cell: Cell) -> Record:
        self.prepared.jobs[cell].tune()
        return self.prepared.jobs[cell].check()

    def time_cell(self, cell: Cell, key: str, warmup_seconds: float) -> None:
        def measure() -> Record:
            if cell.engine == "hekla":
                report = self.prepared.jobs[cell].bench("--warmup", str(warmup_seconds))
            else:
                report = self.prepared.worker(cell).call(peers.measure, self.prepared.task(cell), warmup_seconds)
            timing: Record = {name: report.pop(name) for name in TIMING_KEYS if name in report}
            timing["clock_mhz"] = self.clock.recent_mhz()
            print(f"{cell}, {key.replace('_', ' ')}: {timing['median_ms']:.3f} ms", flush=True)
            return {**report, **self.journal.cells[cell], key: timing}

        self.record(str(cell), self.journal.cells[cell], measure)

    def time_kernels(self) -> None:
        with closing(self.prepared.new_worker()) as cuda:

            def measure(name: str, engine: str) -> Record:
                if engine == "hekla":
                    report = self.prepared.jobs[name].kernel_time()
                elif has_nvidia_card():
                    sample = self.prepared.samples[name].result()
                    report = cuda.call(peers.call, "benchmark.cuda_kernels", "measure", KERNELS[name], sample)
                else:
                    raise MeasurementError("there is no NVIDIA card")
                return report | {"clock_mhz": self.clock.recent_mhz()}

            for engine in self.selection.kernel_engines:
                for name in self.selection.kernels:
                    record = self.journal.json["kernels"][name][engine]
                    self.record(f"{name} {engine}", record, partial(measure, name, engine))
                    # After some errors a CUDA context fails every later call.
                    if engine == "cuda" and "failure" in record:
                        cuda.close()

    def experiment(self, name: str) -> Record:
        model, prepared = EXPERIMENTS[name], self.prepared
        if name == "startup":
            return Job.create(self.hekla, prepared.samples[model].result(), 1).first_results()
        if name == "hosts":
            job = Job.create(self.hekla, prepared.samples[model].result(), 1)
            with closing(prepared.new_worker(FEW_THREADS)) as worker:
                return worker.call(hosts.measure, job)
        return self.hekla.experiment(name, prepared.isolated(export, model, prepared.exports), prepared.new_folder())

    def save_profiles(self, path: Path) -> None:
        profiles: dict[str, Record] = {}
        for cell, job in self.prepared.jobs.items():
            if isinstance(cell, Cell) and cell.tier == "fp16":
                attempt(f"{cell}, profile", profiles.setdefault(f"{cell.model} {cell.batch}", {}), job.profile)
                path.write_text(json.dumps(profiles) + "\n")
