"""Writes a run's tables into the manual, and its chart for the README."""

import argparse
import json
import sys
from pathlib import Path

from benchmark.chart import chart
from benchmark.results import Results
from benchmark.tables import manual_sections

DOCS = Path(__file__).resolve().parent.parent / "docs"
BEGIN, END = "<!-- benchmark: begin -->", "<!-- benchmark: end -->"


def publish(results: Results, docs: Path) -> None:
    page = docs / "performance.md"
    before, _, rest = page.read_text(encoding="utf-8").partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise ValueError(f"{page} lacks the lines {BEGIN} and {END}")
    tables, picture = manual_sections(results), chart(results)
    page.write_text(f"{before}{BEGIN}\n\n{tables}\n{END}{after}", encoding="utf-8")
    (docs / "latency.svg").write_text(picture, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmark.publish", description=__doc__)
    parser.add_argument("results", type=Path, help="the JSON that `python -m benchmark` wrote")
    parser.add_argument("--docs", type=Path, default=DOCS, metavar="DIR", help="the folder of performance.md")
    arguments = parser.parse_args()
    try:
        publish(Results(json.loads(arguments.results.read_bytes())), arguments.docs)
    except KeyError as error:
        sys.exit(f"benchmark: {arguments.results} is not the result of a run: it lacks {error}")
    except (OSError, ValueError) as error:
        sys.exit(f"benchmark: {error}")


if __name__ == "__main__":
    main()
