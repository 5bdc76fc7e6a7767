"""Writes and reads the JSON of a run. A figure from any device but Hekla's counts as a failure."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from benchmark.options import Selection
from benchmark.worker import MeasurementError, describe
from benchmark.workloads import Cell, Record


def cell_of(record: Record) -> Cell:
    return Cell(*(record[key] for key in Cell._fields))


def attempt(title: str, record: Record, step: Callable[[], Record | None]) -> bool:
    """Adds what a step returns to a record, or else why it failed, which ends the record's steps."""
    if "failure" not in record:
        try:
            record.update(step() or {})
        except Exception as error:
            record["failure"] = describe(error)
            print(f"{title}: {record['failure']}", flush=True)
    return "failure" not in record


class Journal:
    """The results while they are taken. With `update`, the file's figures stay, except those that are chosen again."""

    def __init__(self, path: Path, selection: Selection, *, update: bool) -> None:
        self.path = path
        earlier: Record = json.loads(path.read_bytes()) if update else {}
        self.json: Record = {"cells": [], "kernels": {}, "passes": 0, **earlier}
        self.json |= {"date": date.today().isoformat(), "seconds": {}, "passes": self.json["passes"] + 1}
        self.cells = {cell_of(record): record for record in self.json["cells"]}
        self.cells |= {cell: cell._asdict() for cell in selection.cells}
        self.json["cells"] = list(self.cells.values())
        for name in selection.kernels:
            self.json["kernels"].setdefault(name, {}).update({engine: {} for engine in selection.kernel_engines})

    def name_device(self, device: str, driver: str) -> None:
        for key, name in {"device": device, "driver": driver}.items():
            if self.json.setdefault(key, name) != name:
                raise MeasurementError(f"{self.path} is of the {key} {self.json[key]}, not of {name}")

    def save(self) -> None:
        partial_file = self.path.with_name(self.path.name + ".partial")
        partial_file.write_text(json.dumps(self.json, indent=1) + "\n")
        partial_file.replace(self.path)


@dataclass(frozen=True)
class Results:
    json: Record

    def cells(self) -> dict[Cell, Record]:
        return {cell_of(record): self._confirmed(record) for record in self.json["cells"]}

    def cell(self, cell: Cell) -> Record:
        """Empty if the cell was not chosen."""
        return self.cells().get(cell, {})

    def milliseconds(self, cell: Cell) -> float | None:
        """The median of the runs back to back."""
        timing = self.cell(cell).get("back_to_back")
        return None if timing is None else float(timing["median_ms"])

    def kernel(self, name: str, engine: str) -> Record:
        return self._confirmed(self.json["kernels"].get(name, {}).get(engine, {}))

    def experiment(self, name: str) -> Record:
        return dict(self.json.get(name, {}))

    def hekla_failures(self) -> list[str]:
        records = [record for cell, record in self.cells().items() if cell.engine == "hekla"]
        records += [self.kernel(name, "hekla") for name in self.json["kernels"]]
        records.append(self.experiment("blit"))
        return [record["failure"] for record in records if "failure" in record]

    def _confirmed(self, record: Record) -> Record:
        device = record.get("device", self.json["device"])
        return record if device == self.json["device"] else {"failure": f"it ran on another device: {device}"}
