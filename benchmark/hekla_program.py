"""Hekla's side of each measurement, through its programs."""

import json
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from benchmark.samples import Sample, load_tensors, save_tensors
from benchmark.worker import run_program
from benchmark.workloads import Cell, Record
from zoo.accuracy import TOLERANCES

NO_DRIVER_CACHE = {"__GL_SHADER_DISK_CACHE": "0", "MESA_SHADER_CACHE_DISABLE": "true"}


@dataclass(frozen=True)
class Hekla:
    path: Path
    device: str | None
    time_limit: float

    @property
    def device_options(self) -> list[str]:
        return [] if self.device is None else ["--device", self.device]

    def experiment(self, name: str, model: Path, cache: Path) -> Record:
        """One of the measurements that need the C++ API."""
        command: list[str | Path] = [self.path.with_name("hekla_benchmark"), name, model, *self.device_options]
        return dict(json.loads(run_program(command, self.time_limit, {"HEKLA_CACHE_DIR": str(cache)})))


@dataclass(frozen=True)
class Job:
    """A model with its inputs, and a shader cache of its own, which no job beside it writes."""

    hekla: Hekla
    sample: Sample
    batch: int
    precision: str
    storage: str
    folder: Path
    environment: dict[str, str]

    @staticmethod
    def create(
        hekla: Hekla,
        sample: Sample,
        batch: int,
        precision: str = "fp16",
        *,
        matrices: bool = True,
        storage: str = "buffer",
    ) -> "Job":
        folder = Path(tempfile.mkdtemp(dir=sample.folder))
        save_tensors(folder / "inputs.npz", sample.inputs(batch))
        environment = {"HEKLA_CACHE_DIR": str(folder / "cache")} | ({} if matrices else {"HEKLA_MATRICES": "0"})
        return Job(hekla, sample, batch, precision, storage, folder, environment)

    @staticmethod
    def of_cell(hekla: Hekla, sample: Sample, cell: Cell) -> "Job":
        matrices = cell.tier != "scalar"
        return Job.create(hekla, sample, cell.batch, cell.precision, matrices=matrices, storage=cell.storage)

    def check(self) -> Record:
        archive = self.folder / "outputs.npz"
        self._call("run", "-o", archive)
        outputs = load_tensors(archive)
        archive.unlink()
        return {"error": self.sample.check(outputs, self.batch, TOLERANCES[self.precision])}

    def tune(self) -> None:
        self._call("tune")

    def bench(self, *options: str) -> Record:
        return dict(json.loads(self._call("bench", "--json", *options)))

    def profile(self) -> Record:
        return dict(json.loads(self._call("profile", "--json")))

    def kernel_time(self) -> Record:
        """The time of the whole model on the device, with any changes of layout around its main kernel."""
        profile = self.profile()
        dispatches = [{key: row[key] for key in ("kernel", "microseconds")} for row in profile["dispatches"]]
        microseconds = sum(row["microseconds"] for row in dispatches)
        return {"device": profile["device"], "microseconds": microseconds, "dispatches": dispatches}

    def first_results(self) -> Record:
        """The job must not have run before."""
        empty = replace(self, environment=self.environment | NO_DRIVER_CACHE).bench("--runs", "1")
        checked = self.check()
        return checked | {"empty_ms": empty["first_run_ms"], "warm_ms": self.bench("--runs", "1")["first_run_ms"]}

    def _call(self, command: str, *options: str | Path) -> str:
        common: list[str | Path] = [self.sample.model, "-i", self.folder / "inputs.npz", "--precision", self.precision]
        arguments = [self.hekla.path, command, *common, "--storage", self.storage, *self.hekla.device_options, *options]
        return run_program(arguments, self.hekla.time_limit, self.environment)
