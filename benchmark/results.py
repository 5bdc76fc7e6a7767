"""Reads the JSON of a run. A figure from any device but Hekla's counts as a failure."""

from dataclasses import dataclass

from benchmark.workloads import Cell, Record


@dataclass(frozen=True)
class Results:
    json: Record

    def cells(self) -> dict[Cell, Record]:
        return {Cell(*(record[key] for key in Cell._fields)): self._confirmed(record) for record in self.json["cells"]}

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
