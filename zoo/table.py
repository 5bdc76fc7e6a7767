"""Writes the table in docs/zoo.md from the JSON of one or more runs of the zoo. A later file overrules an earlier."""

import argparse
import json
import re
from pathlib import Path
from typing import Any

from zoo.accuracy import TOLERANCES
from zoo.catalog import MODELS

PAGE = Path(__file__).resolve().parent.parent / "docs" / "zoo.md"
COLUMNS = ["Name", "Model", "Source", "Weights", "Measure", *TOLERANCES, "`--keep-fp32`"]


def worst(report: dict[str, Any], precision: str) -> str:
    outcomes = [outcome for outcome in report["outcomes"] if outcome["precision"] == precision]
    if not outcomes:
        return "**failed**" if report["failure"] else "not run"
    error = f"{max(outcome['error'] for outcome in outcomes):.1e}"
    cell = error if report["bounds_error"] else f"({error})"
    scores = [outcome["score"] for outcome in outcomes if outcome["score"] is not None]
    if scores and report["least_score"] != 1:
        cell = f"{min(scores):.3g}; {cell}"
    return cell if all(outcome["passed"] for outcome in outcomes) and not report["failure"] else f"**missed**: {cell}"


def cells(name: str, report: dict[str, Any]) -> list[str]:
    measure = report["measure"] and report["measure"] + (f" ≥ {report['least_score']}" * (report["least_score"] != 1))
    pattern = report["keep_fp32"]
    return [
        f"`{name}`",
        MODELS[name].title,
        report["source"] or "`zoo/networks/`, by PyTorch",
        "trained" if report["trained"] else "seeded",
        "; ".join(filter(None, [measure, report["bounds_error"] and "L2"])),
        *(worst(report, precision) for precision in TOLERANCES),
        f"`{pattern}` ({report['fp32_share']:.1%})" if pattern else "",
    ]


def table(reports: dict[str, Any]) -> str:
    rows = [COLUMNS, ["---"] * len(COLUMNS), *(cells(name, reports[name]) for name in MODELS)]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |\n" for row in rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", metavar="JSON")
    reports: dict[str, Any] = {}
    for path in parser.parse_args().results:
        reports |= json.loads(path.read_bytes())
    if missing := [name for name in MODELS if name not in reports]:
        parser.error(f"there is no result for {', '.join(missing)}")
    page, count = re.subn(r"(?m)^\| Name \| Model .*\n(\|.*\n)*", lambda _: table(reports), PAGE.read_text("utf-8"))
    if count != 1:
        parser.error(f"{PAGE} must have one table that starts with the columns Name and Model")
    PAGE.write_text(page, "utf-8")


if __name__ == "__main__":
    main()
