"""The targets for an H100, and the verdict on each from a run's results."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from benchmark.kernels import KERNELS
from benchmark.results import Results
from benchmark.workloads import ENGINES, LOWER_TIERS, OUTSIDE_THE_ZOO, VULKAN_PEERS, WORKLOADS, Cell, Record

# The most time at each batch, as a multiple of the CUDA graph's.
CUDA_MULTIPLES = {
    "resnet18": {1: 0.68, 32: 1.0},
    "resnet50": {1: 0.65, 32: 0.8},
    "mobilenetv2": {1: 0.59, 32: 0.73},
    "minilm": {1: 0.8, 32: 1.0},
    "bert": {1: 0.85, 32: 1.3},
    "vit": {1: 1.0, 32: 1.35},
    "esrgan": {1: 0.9},
    "whisper-encoder": {1: 0.85},
    "sd-unet": {2: 1.15},
    "sd-vae": {1: 0.55},
} | {name: {1: 1.2} for name in OUTSIDE_THE_ZOO}
# A time against CUDA's, or a kernel's, may stand so far over its target. The verdict then says so.
ALLOWANCE = 0.15
LEAD_OVER_PEERS = 2.5
# The least share of the speed of cuBLAS's plain matmul, or of a copy.
KERNEL_SHARES = {
    "product-4096x4096x4096": 0.47,
    "product-4096x4096x4096-bias-gelu": 0.43,
    **dict.fromkeys(["elementwise", "norm", "softmax", "transpose"], 0.7),
    **{name: 1 / 3 for name in KERNELS if name.startswith("rows-")},
}
LONG_ATTENTION = "attention-1x16x4096x64"
LONG_ATTENTION_TFLOPS = 250
CAUSAL_OVER_FULL = 0.6
ARENA_OVER_LIVE_BYTES = 1.15
# Padding to whole tiles adds a little; a second copy would double them.
HELD_OVER_MODEL_WEIGHTS = 1.25
# What is measured, by which experiment, under which key, and the most that it may be.
EXPERIMENT_LIMITS = [
    ("ResNet-50, first result with empty caches, ms", "startup", "empty_ms", 2000),
    ("ResNet-50, first result with warm caches, ms", "startup", "warm_ms", 250),
    ("BERT-base, plans for lengths 1 to 512", "lengths", "plans", 12),
    ("BERT-base, extra time at a new length within a planned range, ms", "lengths", "extra_ms", 0.5),
    ("BERT-base, steady time over that of a plan for one length, at worst", "lengths", "over_exact", 1.1),
    ("BERT-base, new pipelines over lengths 1 to 512", "lengths", "new_pipelines", 10),
    ("distilgpt2, plans for 256 tokens", "decode", "plans", 8),
    ("distilgpt2, copies of the cache", "decode", "cache_copies", 0),
    ("distilgpt2, ms a token", "decode", "ms_per_token", 0.5),
    ("ResNet-50, what Python adds, µs", "hosts", "python_extra_us", 30),
    ("ResNet-50, what ONNX Runtime and the provider add, %", "hosts", "provider_extra_percent", 15),
]
DECODED_TOKENS = 256
# A peer timed below this share of Hekla's clock was at a disadvantage.
FAIR_CLOCK_SHARE = 0.9


@dataclass(frozen=True)
class Verdict:
    subject: str
    target: str
    measured: str = ""
    met: bool | None = None
    """None without the figures to judge by. A failure of Hekla's misses the target."""
    allowed: bool = False
    """Whether a miss is within the allowance."""


def figure(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def at_most(subject: str, limit: float, value: float | None, record: Record, note: str = "") -> Verdict:
    target = f"at most {limit:g}"
    if value is None:
        return unmeasured(subject, target, record)
    return Verdict(subject, target, figure(value) + note, value <= limit)


def time_at_most(subject: str, limit: float, value: float | None, record: Record) -> Verdict:
    allowed = value is not None and limit < value <= limit * (1 + ALLOWANCE)
    return replace(at_most(subject, limit, value, record), allowed=allowed)


def speed_at_least(subject: str, least: float, value: float | None, record: Record) -> Verdict:
    target = f"at least {least:.3g}"
    if value is None:
        return unmeasured(subject, target, record)
    return Verdict(subject, target, figure(value), value >= least, least / (1 + ALLOWANCE) <= value < least)


def unmeasured(subject: str, target: str, hekla: Record) -> Verdict:
    return Verdict(subject, target, "Hekla failed", False) if "failure" in hekla else Verdict(subject, target)


def against_cuda(results: Results) -> Iterator[Verdict]:
    for model, limits in CUDA_MULTIPLES.items():
        for batch, limit in limits.items():
            cell = Cell(model, "hekla", batch)
            ours, theirs = results.milliseconds(cell), results.milliseconds(cell._replace(engine="cuda"))
            subject = f"{WORKLOADS[model].title}, batch {batch}: time over the CUDA graph's"
            yield time_at_most(subject, limit, ours / theirs if ours and theirs else None, results.cell(cell))


def against_fastest(results: Results, subject: str, cell: Cell, engines: tuple[str, ...], lead: float) -> Verdict:
    """Needs every peer to have been tried, and one to have run the model."""
    target = "over 1" if lead == 1 else f"at least {lead:g}"
    rivals = [cell._replace(engine=engine) for engine in engines]
    times = {rival: time for rival in rivals if (time := results.milliseconds(rival))}
    ours = results.milliseconds(cell)
    if ours is None or not all(rival in times or "failure" in results.cell(rival) for rival in rivals):
        return unmeasured(subject, target, results.cell(cell))
    if not times:
        return Verdict(subject, target, "no peer runs it")
    fastest = min(times, key=times.__getitem__)
    ratio = times[fastest] / ours
    measured = f"{figure(ratio)} ({ENGINES[fastest.engine]})"
    our_clock, *clocks = (results.cell(timed)["back_to_back"].get("clock_mhz") for timed in [cell, *times])
    met = ratio > 1 if lead == 1 else ratio >= lead
    if met and our_clock and any(clock and clock < FAIR_CLOCK_SHARE * our_clock for clock in clocks):
        return Verdict(subject, target, f"{measured}, but a peer had a lower clock")
    return Verdict(subject, target, measured, met)


def against_vulkan(results: Results) -> Iterator[Verdict]:
    for model, workload in WORKLOADS.items():
        if set(VULKAN_PEERS) <= set(workload.peers):
            subject = f"{workload.title}: speed over the fastest Vulkan peer's"
            lead = LEAD_OVER_PEERS if workload.main else 1
            yield against_fastest(results, subject, Cell(model, "hekla"), VULKAN_PEERS, lead)
    for tier in LOWER_TIERS:
        for model, workload in WORKLOADS.items():
            if workload.tiers:
                subject = f"{workload.title}, {tier}: speed over ncnn's"
                yield against_fastest(results, subject, Cell(model, "hekla", 1, tier), ("ncnn",), 1)


def kernel_share(results: Results, name: str) -> float | None:
    ours, theirs = (results.kernel(name, engine).get("microseconds") for engine in ("hekla", "cuda"))
    return float(theirs / ours) if ours and theirs else None


def kernel_verdicts(results: Results) -> Iterator[Verdict]:
    for name, least in KERNEL_SHARES.items():
        subject = f"`{name}`: speed over {'that of cuBLAS' if name.startswith('product') else 'that of a copy'}"
        yield speed_at_least(subject, least, kernel_share(results, name), results.kernel(name, "hekla"))
    full, causal = (results.kernel(LONG_ATTENTION + form, "hekla") for form in ("", "-causal"))
    full_time, causal_time = full.get("microseconds"), causal.get("microseconds")
    rate = KERNELS[LONG_ATTENTION].flops / full_time / 1e6 if full_time else None
    yield speed_at_least(f"`{LONG_ATTENTION}`: TFLOP/s", LONG_ATTENTION_TFLOPS, rate, full)
    share = causal_time / full_time if full_time and causal_time else None
    yield time_at_most(f"`{LONG_ATTENTION}-causal`: time over the full one's", CAUSAL_OVER_FULL, share, full | causal)


def experiment_verdicts(results: Results) -> Iterator[Verdict]:
    for subject, name, key, limit in EXPERIMENT_LIMITS:
        record = results.experiment(name)
        if record.get("tokens", DECODED_TOKENS) < DECODED_TOKENS:
            record = {"failure": "too few tokens"}
        yield at_most(subject, limit, record.get(key), record)


def worst_cell(subject: str, limit: float, values: dict[Cell, float]) -> Verdict:
    if not values:
        return at_most(subject, limit, None, {})
    cell = max(values, key=values.__getitem__)
    return at_most(subject, limit, values[cell], {}, f" ({WORKLOADS[cell.model].title}, batch {cell.batch})")


def resource_verdicts(results: Results) -> Iterator[Verdict]:
    timed = {c: record for c, record in results.cells().items() if c.engine == "hekla" and "back_to_back" in record}
    in_buffers = {c: record for c, record in timed.items() if c.storage == "buffer"}
    arenas = {c: r["activation_bytes"] / r["live_bytes"] for c, r in in_buffers.items() if r.get("live_bytes")}
    weights = {c: r["weight_bytes"] / r["weights"] / (4 if c.precision == "fp32" else 2) for c, r in timed.items()}
    yield worst_cell("Activation memory over the peak of live bytes, at worst", ARENA_OVER_LIVE_BYTES, arenas)
    yield worst_cell("Weight memory over one copy of the weights, at worst", HELD_OVER_MODEL_WEIGHTS, weights)
    submits = {c: r["submits"] for c, r in timed.items() if WORKLOADS[c.model].main}
    yield worst_cell("Submits in a run, at worst", 1, submits)


def verdicts(results: Results) -> list[Verdict]:
    kinds = [against_cuda, kernel_verdicts, resource_verdicts, against_vulkan, experiment_verdicts]
    return [verdict for kind in kinds for verdict in kind(results)]
