"""All of a run that is not timed, on every core: exports, references, conversions, compilation and Hekla's checks."""

import tempfile
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from benchmark import ncnn_conversion, peers
from benchmark.clock import has_nvidia_card
from benchmark.hekla_program import Hekla, Job
from benchmark.kernels import KERNELS, kernel_sample
from benchmark.options import Selection
from benchmark.results import Journal, attempt
from benchmark.samples import Sample, export, model_sample
from benchmark.worker import FEW_THREADS, MeasurementError, Worker
from benchmark.workloads import CUDA_PEERS, EXPERIMENTS, WORKLOADS, Cell, Record

Result = TypeVar("Result")

VULKAN_ENVIRONMENTS = {"ncnn": {}, "webgpu": {"VK_LOADER_DEBUG": "driver"}}


class Preparation:
    def __init__(self, hekla: Hekla, selection: Selection, exports: Path, folder: Path, journal: Journal) -> None:
        self.hekla, self.selection, self.exports, self.folder, self.journal = hekla, selection, exports, folder, journal
        self.samples: dict[str, Future[Sample]] = {}
        self.conversions: dict[str, Future[None]] = {}
        # By cell or by a kernel's name.
        self.jobs: dict[Cell | str, Job] = {}
        # By model and engine: a peer's batches share a process, and so the weights.
        self.workers = {
            (cell.model, cell.engine): self.new_worker(VULKAN_ENVIRONMENTS.get(cell.engine))
            for cell in selection.cells
            if cell.engine != "hekla"
        }

    def new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def new_worker(self, environment: dict[str, str] | None = None) -> Worker:
        """Without an environment of its own, it has PyTorch loaded."""
        return Worker(self.new_folder() / "log", self.hekla.time_limit, environment, forked=environment is None)

    def isolated(self, function: Callable[..., Result], *arguments: Any) -> Result:
        with closing(self.new_worker()) as worker:
            return worker.call(function, *arguments)

    def worker(self, cell: Cell) -> Worker:
        return self.workers[cell.model, cell.engine]

    def task(self, cell: Cell) -> peers.Task:
        sample = self.samples[cell.model].result()
        return peers.Task(cell, sample, self.journal.json["device"], self.worker(cell).log)

    def run(self, pool: ThreadPoolExecutor) -> None:
        """The pool starts its work in order: the longest first, and each piece after those that it waits for."""
        cells = self.selection.cells
        needed = {cell.model for cell in cells} | {EXPERIMENTS[name] for name in self.selection.experiments}
        models = [model for model in WORKLOADS if model in needed]
        for slow in (True, False):
            chosen = [model for model in models if WORKLOADS[model].slow == slow]
            for model in chosen:
                (self.folder / model).mkdir()
                self.samples[model] = pool.submit(self.isolated, model_sample, model, self.exports, self.folder / model)
            for model in chosen:
                pool.submit(self.check_cells, model, "compile")
        for model in needed.difference(models):
            pool.submit(self.isolated, export, model, self.exports)
        for model in models:
            pool.submit(self.check_cells, model, "cuda")
        for model in dict.fromkeys(cell.model for cell in cells if cell.engine == "ncnn"):
            self.conversions[model] = pool.submit(self.convert, model)
        for name in self.selection.kernels:
            self.samples[name] = pool.submit(kernel_sample, KERNELS[name], self.new_folder())
        for name in self.selection.kernels if "hekla" in self.selection.kernel_engines else []:
            pool.submit(attempt, name, self.journal.json["kernels"][name]["hekla"], partial(self.check_kernel, name))
        for engine in VULKAN_ENVIRONMENTS:
            for model in models:
                pool.submit(self.check_cells, model, engine)
        for cell in sorted(cells, key=lambda cell: WORKLOADS[cell.model].slow):
            if cell.engine == "hekla":
                pool.submit(self.check_cell, cell)

    def convert(self, model: str) -> None:
        folder = self.folder / model / "ncnn"
        folder.mkdir()
        with closing(self.new_worker(FEW_THREADS)) as worker:
            ncnn_conversion.convert(model, folder, worker)

    def check_kernel(self, name: str) -> Record:
        self.jobs[name] = Job.create(self.hekla, self.samples[name].result(), KERNELS[name].batch)
        return self.jobs[name].check()

    def check_cells(self, model: str, engine: str) -> None:
        for cell in self.selection.cells:
            if (cell.model, cell.engine) == (model, engine):
                self.check_cell(cell)

    def check_cell(self, cell: Cell) -> None:
        start = time.monotonic()
        if attempt(str(cell), self.journal.cells[cell], partial(self.load, cell)):
            print(f"{cell}: ready after {time.monotonic() - start:.0f} s", flush=True)

    def load(self, cell: Cell) -> Record | None:
        if cell.engine == "hekla":
            sample = self.samples[cell.model].result()
            self.jobs[cell] = Job.of_cell(self.hekla, sample, cell)
            return self.jobs[cell].check() | {"weights": sample.weights}
        if cell.engine in CUDA_PEERS:
            if not has_nvidia_card():
                raise MeasurementError("there is no NVIDIA card")
            # cuDNN chooses its algorithms by timing them, so the capture and its check wait for a quiet device.
            self.worker(cell).call(peers.call, peers.MODULES[cell.engine], "prepare", cell)
            return None
        if cell.engine == "ncnn":
            self.conversions[cell.model].result()
        self.worker(cell).call(peers.check, self.task(cell))
        return None
