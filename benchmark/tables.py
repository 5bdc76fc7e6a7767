"""A run's results as Markdown."""

from collections.abc import Iterable, Sequence

from benchmark.kernels import KERNELS
from benchmark.results import Results
from benchmark.targets import ALLOWANCE, Verdict, figure, kernel_share
from benchmark.workloads import CUDA_PEERS, ENGINES, LOWER_TIERS, OUTSIDE_THE_ZOO, WORKLOADS, Cell, Record

WORDS = {True: "met", False: "**missed**", None: "not judged"}


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Empty if there are no rows. A column with nothing in it is left out."""
    texts = [[str(text).replace("|", "\\|") for text in row] for row in [header, *rows]]
    kept = [column for column in range(len(header)) if any(row[column] for row in texts[1:])]
    texts.insert(1, ["---"] * len(header))
    return "".join("| " + " | ".join(row[column] for column in kept) + " |\n" for row in texts) if kept else ""


def ratio(numerator: float | None, denominator: float | None) -> str:
    return f"{numerator / denominator:.2f}" if numerator and denominator else ""


def timing_columns(timing: Record | None) -> list[object]:
    if timing is None:
        return ["", "", ""]
    return [figure(timing["median_ms"]), figure(timing["p99_ms"]), timing.get("clock_mhz") or ""]


def timed_cells(results: Results, *tiers: str) -> dict[Cell, Record]:
    return {cell: record for cell, record in results.cells().items() if cell.tier in tiers and "back_to_back" in record}


def summary_table(results: Results, *, outside: bool = False) -> str:
    rows = []
    for cell, record in timed_cells(results, "fp16").items():
        if cell.engine == "hekla" and (cell.model in OUTSIDE_THE_ZOO) == outside:
            ours = record["back_to_back"]["median_ms"]
            ratios = [ratio(ours, results.milliseconds(cell._replace(engine=peer))) for peer in CUDA_PEERS]
            rows.append([WORKLOADS[cell.model].title, cell.batch, figure(ours), *ratios])
    return table(["Model", "Batch", "Hekla, ms", "Time over the CUDA graph's", "Over `torch.compile`'s"], rows)


def latency_table(results: Results, peers: Sequence[str]) -> str:
    """Hekla wherever one of these peers was tried."""
    tried = {cell._replace(engine="hekla") for cell in results.cells() if cell.engine in peers}
    rows = [
        [
            WORKLOADS[cell.model].title,
            cell.batch,
            ENGINES[cell.engine],
            *timing_columns(record["back_to_back"]),
            *timing_columns(record.get("sustained")),
            f"{record['error']:.0e}",
        ]
        for cell, record in timed_cells(results, "fp16").items()
        if cell.engine in peers or cell in tried
    ]
    timings = ["Median, ms", "p99", "MHz", "After 5 s: median", "p99", "MHz"]
    return table(["Model", "Batch", "Engine", *timings, "Error"], rows)


def tier_table(results: Results) -> str:
    rows = [
        [WORKLOADS[cell.model].title, cell.tier, ENGINES[cell.engine], *timing_columns(record["back_to_back"])]
        for cell, record in timed_cells(results, *LOWER_TIERS).items()
    ]
    return table(["Model", "Tier", "Engine", "Median, ms", "p99", "MHz"], rows)


def tuning_table(results: Results) -> str:
    rows = []
    for cell, record in timed_cells(results, "tuned").items():
        plain, tuned = results.milliseconds(cell._replace(tier="fp16")), record["back_to_back"]["median_ms"]
        rows.append([WORKLOADS[cell.model].title, cell.batch, figure(tuned), ratio(plain, tuned)])
    return table(["Model", "Batch", "Tuned, ms", "Speed over untuned"], rows)


def storage_table(results: Results) -> str:
    rows = []
    for cell, record in timed_cells(results, "image").items():
        buffers, images = results.milliseconds(cell._replace(tier="fp16")), record["back_to_back"]["median_ms"]
        times = [figure(buffers) if buffers else "", figure(images), ratio(images, buffers)]
        memory = ratio(record["activation_bytes"], record["live_bytes"])
        rows.append([WORKLOADS[cell.model].title, record["image_tensors"], *times, memory])
    return table(
        ["Model", "Tensors in images", "Buffers, ms", "Images, ms", "Over buffers", "Memory over live bytes"], rows
    )


def blit_table(results: Results) -> str:
    times = results.experiment("blit")
    rows = [[figure(times["direct"]), figure(times["general"])]] if "direct" in times else []
    return table(["Direct blit, µs", "General way, µs"], rows)


def host_table(results: Results) -> str:
    times = results.experiment("hosts")
    hosts = {
        "command": ("`hekla bench`", "mapped"),
        "python_mapped": ("Python", "mapped"),
        "python": ("Python", "ordinary"),
        "provider": (f"The provider in ONNX Runtime {times.get('version')}, from Python", "ordinary"),
    }
    rows = [[*words, figure(times[f"{host}_ms"])] for host, words in hosts.items() if f"{host}_ms" in times]
    return table(["Host", "The input's memory", "Median, ms"], rows)


def resource_table(results: Results) -> str:
    rows = [
        [
            WORKLOADS[cell.model].title,
            cell.batch,
            record["dispatches"],
            figure(record["weight_bytes"] / 2**20),
            figure(record["activation_bytes"] / 2**20),
            ratio(record["activation_bytes"], record.get("live_bytes")),
        ]
        for cell, record in timed_cells(results, "fp16").items()
        if cell.engine == "hekla"
    ]
    return table(["Model", "Batch", "Dispatches", "Weights, MiB", "Activations, MiB", "Over live bytes"], rows)


def kernel_table(results: Results) -> str:
    def columns(name: str, engine: str) -> list[str]:
        record, flops = results.kernel(name, engine), KERNELS[name].flops
        if "microseconds" not in record:
            return ["failed" if "failure" in record else "", ""]
        amount, unit = (flops, "TFLOP/s") if flops else (KERNELS[name].traffic, "TB/s")
        return [figure(record["microseconds"]), f"{figure(amount / record['microseconds'] / 1e6)} {unit}"]

    rows = [
        [f"`{name}`", *columns(name, "hekla"), *columns(name, "cuda"), ratio(kernel_share(results, name), 1)]
        for name in results.json["kernels"]
    ]
    return table(["Operation", "Hekla, µs", "Rate", "cuBLAS, cuDNN or a copy, µs", "Rate", "Speed over theirs"], rows)


def peer_table(results: Results, engines: Sequence[str]) -> str:
    """What a reader needs to weigh the peers' times, and the reason for each figure that is missing."""
    rows = []
    for cell, record in results.cells().items():
        if cell.engine not in engines:
            continue
        on_cpu = ", ".join(f"{count} {kind}" for kind, count in record.get("on_cpu", {}).items())
        if "failure" in record:
            note = f"Failed: {record['failure']}"
        elif cell.batch == 1 and cell.tier == "fp16" and cell.engine not in CUDA_PEERS and "settings" in record:
            note = record["settings"] + (f"; on the CPU: {on_cpu}" if on_cpu else "")
        else:
            continue
        case = f"batch {cell.batch}" if cell.tier == "fp16" else cell.tier
        rows.append([f"{WORKLOADS[cell.model].title}, {case}", ENGINES[cell.engine], note])
    return table(["Model", "Engine", "Best settings, or why there is no figure"], rows)


def verdict_table(judged: Iterable[Verdict]) -> str:
    def word(verdict: Verdict) -> str:
        return f"missed by under {ALLOWANCE:.0%}" if verdict.allowed else WORDS[verdict.met]

    rows = [[verdict.subject, verdict.target, verdict.measured, word(verdict)] for verdict in judged]
    return table(["Measure", "Target", "Measured", "Verdict"], rows)
