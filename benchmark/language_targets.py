"""The targets for generation on an H100, and a run's verdicts, rates and chart."""

from collections.abc import Iterator

from benchmark.chart import COLORS, bar_chart
from benchmark.targets import Verdict, at_most, speed_at_least
from benchmark.workloads import Record

TESTS = {"decode": "128 tokens", "decode_deep": "128 tokens after a long prompt", "prompt": "a prompt of 512"}
OVER_VULKAN = {"decode": 1.5, "decode_deep": 1.5, "prompt": 1.4}
K_QUANTS_OVER_VULKAN = {"decode": 1.35}
CLIENTS = 16
SHARE_OF_GENERATOR = 0.85


def serving_verdict(subject: str, rates: Record) -> Verdict:
    subject += f" with {CLIENTS} clients: over its generator"
    return speed_at_least(subject, SHARE_OF_GENERATOR, rates["hekla serve"] / rates["generator"], {})


def verdicts(name: str, record: Record) -> Iterator[Verdict]:
    own, has_k_quants = record["hekla"], record["form"] == "Q4_K_M"
    peer = record["peers"].get("Vulkan")
    for key, target in (K_QUANTS_OVER_VULKAN if has_k_quants else OVER_VULKAN).items():
        yield speed_at_least(f"{name}, {TESTS[key]}: over llama.cpp Vulkan", target, peer and own[key] / peer[key], {})
    if has_k_quants:
        return
    scalar = record["peers"].get("Vulkan, scalar")
    ratio = scalar and record["hekla_scalar"]["decode"] / scalar["decode"]
    yield speed_at_least(f"{name}, 128 tokens without tensor cores: over llama.cpp Vulkan", 1, ratio, {})
    yield speed_at_least(f"{name}, 16 sequences: over one", 8, own["decode_together"] / own["decode"], {})
    # The embedding, the last matmul and sampling belong to no layer.
    yield at_most(f"{name}, dispatches a layer", 7, (own["dispatches"] - 3) / record["layers"], {})
    yield at_most(f"{name}, submits a token", 1, own["submits"], {})
    yield at_most(f"{name}, plans while timed", 0, own["late_plans"], {})
    yield at_most(f"{name}, weights on the device: over the file", 1.05, own["weight_bytes"] / record["file_bytes"], {})
    if record["model"] == "8b":
        beyond = (own["resident_bytes"] - record["file_bytes"]) / 2**30
        yield at_most(f"{name}, seconds to the first token", 4, own["first_token_seconds"], {})
        yield at_most(f"{name}, GiB of host memory beyond the file", 1, beyond, {})
    if "serving" in record:
        yield serving_verdict(f"{name}, `hekla serve`", record["serving"])


def rates(name: str, record: Record) -> Iterator[str]:
    engines = {"Hekla": record["hekla"], "Hekla, scalar": record.get("hekla_scalar", {})}
    engines |= {f"llama.cpp {backend}": peer for backend, peer in record["peers"].items()}
    keys = (*TESTS, "decode_drawn", "decode_together")
    lines = {engine: {key: figures[key] for key in keys if key in figures} for engine, figures in engines.items()}
    for engine, figures in (lines | {f"{CLIENTS} clients": record.get("serving")}).items():
        if figures:
            yield f"{name}, {engine}, tokens a second: " + ", ".join(f"{key} {x:,.0f}" for key, x in figures.items())


def chart(results: dict[str, Record]) -> str:
    """Of the GGUF files, which both engines have read."""
    records = {name: record for name, record in results.items() if record["form"] != "ONNX"}
    if not records:
        raise ValueError("the chart needs a GGUF file's results")
    colors = {"Hekla": COLORS["hekla"], "llama.cpp Vulkan": COLORS["ncnn"], "llama.cpp CUDA": COLORS["cuda"]}
    groups = {}
    for name, record in records.items():
        engines = {"Hekla": record["hekla"]} | {f"llama.cpp {key}": peer for key, peer in record["peers"].items()}
        for key in ("decode", "prompt"):
            if key in record["hekla"]:
                groups[f"{name} {key}"] = {engine: engines[engine][key] for engine in colors if engine in engines}
    device = next(iter(records.values()))["hekla"]["device"]
    legend = {engine: color for engine, color in colors.items() if any(engine in bars for bars in groups.values())}
    return bar_chart(f"Tokens a second for one sequence, on {device}. Longer is better.", legend, groups)
