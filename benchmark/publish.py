"""Writes a run's tables into the manual, and its chart for the README."""

import argparse
import json
import sys
from collections.abc import Sequence
from pathlib import Path

from benchmark import tables, targets
from benchmark.chart import chart
from benchmark.results import Results
from benchmark.workloads import CUDA_PEERS, ENGINES, VULKAN_PEERS

DOCS = Path(__file__).resolve().parent.parent / "docs"
END = "<!-- benchmark: end -->"


def label(results: Results, peers: Sequence[str] = ()) -> str:
    """Names the run, since the sections of the page may come from several."""
    run = results.json
    versions = {
        f"{ENGINES[cell.engine]} {record['version']}"
        for cell, record in results.cells().items()
        if cell.engine in peers and "version" in record
    }
    passes = f", in {run['passes']} passes" if run["passes"] > 1 else ""
    return (
        "; ".join([f"The run of {run['date']}{passes}: {run['device']}, driver {run['driver']}", *sorted(versions)])
        + ".\n"
    )


def section(opening: str, parts: dict[str, str]) -> str:
    texts = [f"### {title}\n\n{text}" for title, text in parts.items() if text]
    return "\n".join([opening, *texts]) if texts else ""


def against_cuda(results: Results) -> str:
    judged = [*targets.against_cuda(results), *targets.kernel_verdicts(results), *targets.resource_verdicts(results)]
    parts = {
        "Architectures outside the zoo": tables.summary_table(results, outside=True),
        "Every timing": tables.latency_table(results, CUDA_PEERS),
        "Missing figures": tables.peer_table(results, ("hekla", *CUDA_PEERS)),
        "Single operations": tables.kernel_table(results),
        "Dispatches and memory": tables.resource_table(results),
        "Targets": tables.verdict_table(judged),
    }
    return section(label(results, CUDA_PEERS), parts)


def against_vulkan(results: Results) -> str:
    parts = {
        "In fp16": tables.latency_table(results, VULKAN_PEERS),
        "Without tensor cores, and in fp32": tables.tier_table(results),
        "The peers' settings": tables.peer_table(results, VULKAN_PEERS),
        "Targets": tables.verdict_table(targets.against_vulkan(results)),
    }
    return section(label(results, VULKAN_PEERS), parts)


def experiments(results: Results) -> str:
    judged = [verdict for verdict in targets.experiment_verdicts(results) if verdict.met is not None]
    parts = {"ResNet-50 at batch 1 from each host": tables.host_table(results), "Targets": tables.verdict_table(judged)}
    return section(label(results), parts)


def options(results: Results) -> str:
    parts = {
        "With `hekla tune`": tables.tuning_table(results),
        "Images against buffers, at batch 1": tables.storage_table(results),
        "A raster of 32 MiB between images": tables.blit_table(results),
    }
    return section(label(results), parts)


def sections(results: Results) -> dict[str, str]:
    """Those that this run has figures for, by the names of their marks."""
    engines = {cell.engine for cell in results.cells()}
    texts = {"experiments": experiments(results), "options": options(results)}
    if engines & set(CUDA_PEERS):
        texts |= {"summary": tables.summary_table(results), "cuda": against_cuda(results)}
    if engines & set(VULKAN_PEERS):
        texts["vulkan"] = against_vulkan(results)
    return {name: text for name, text in texts.items() if text}


def publish(results: Results, docs: Path) -> None:
    path, texts = docs / "performance.md", sections(results)
    page = path.read_text(encoding="utf-8")
    for name, text in texts.items():
        begin = f"<!-- benchmark: {name} -->"
        before, _, rest = page.partition(begin)
        _, found, after = rest.partition(END)
        if not found:
            raise ValueError(f"{path} lacks the lines {begin} and {END}")
        page = f"{before}{begin}\n\n{text}\n{END}{after}"
    path.write_text(page, encoding="utf-8")
    if "summary" in texts:
        (docs / "latency.svg").write_text(chart(results), encoding="utf-8")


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
