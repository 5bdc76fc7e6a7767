"""From a run's JSON to its verdicts, its tables and its chart."""

import xml.etree.ElementTree as ElementTree

import pytest

from benchmark.chart import COLORS, chart
from benchmark.publish import END, publish, sections
from benchmark.results import Results
from benchmark.tables import kernel_table
from benchmark.targets import verdicts

CUDA = "ResNet-50, batch 1: time over the CUDA graph's"
PEERS = "ResNet-50: speed over the fastest Vulkan peer's"


def cell(engine, milliseconds=None, *, model="resnet50", batch=1, tier="fp16", clock=1980, **more):
    record = {"model": model, "engine": engine, "batch": batch, "tier": tier}
    if milliseconds is not None:
        timing = {"median_ms": milliseconds, "p99_ms": 1.5 * milliseconds, "clock_mhz": clock}
        record |= {"device": "Card", "error": 1e-3, "back_to_back": timing}
    if milliseconds is not None and engine == "hekla":
        record |= {"weights": 100, "weight_bytes": 200, "activation_bytes": 110, "live_bytes": 100}
        record |= {"dispatches": 58, "submits": 1}
    return record | more


def run(*cells, **more):
    return Results(
        {"device": "Card", "driver": "1.0", "date": "today", "passes": 1, "cells": list(cells), "kernels": {}} | more
    )


def verdict(results, subject):
    (found,) = [verdict for verdict in verdicts(results) if verdict.subject.startswith(subject)]
    return found.measured, found.met


def test_nothing_is_met_without_a_measurement():
    assert {verdict.met for verdict in verdicts(run())} == {None}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ([cell("hekla", 0.65), cell("cuda", 1)], ("0.65", True)),
        ([cell("hekla", 0.66), cell("cuda", 1), cell("compile", 2)], ("0.66", False)),
        ([cell("hekla", 1), cell("cuda", 9, batch=32)], ("", None)),
        ([cell("hekla", 1), cell("cuda", failure="no card")], ("", None)),
        ([cell("hekla", 1), cell("cuda", 9, device="Another")], ("", None)),
        ([cell("hekla", failure="wrong"), cell("cuda", 1)], ("Hekla failed", False)),
        ([cell("hekla", 2), cell("hekla", 1, tier="tuned"), cell("cuda", 1)], ("2", False)),
    ],
)
def test_against_cuda(cells, expected):
    assert verdict(run(*cells), CUDA) == expected


@pytest.mark.parametrize(("time", "word"), [(0.65, "met"), (0.74, "missed by under 15%"), (0.75, "**missed**")])
def test_the_allowance(time, word):
    assert f"| at most 0.65 | {time} | {word} |" in sections(run(cell("hekla", time), cell("cuda", 1)))["cuda"]


@pytest.mark.parametrize(
    ("peers", "expected"),
    [
        ([cell("ncnn", 2.5), cell("webgpu", 9)], ("2.5 (ncnn Vulkan)", True)),
        ([cell("ncnn", 9), cell("webgpu", 2)], ("2 (ONNX Runtime WebGPU)", False)),
        ([cell("ncnn", failure="no layer"), cell("webgpu", 3)], ("3 (ONNX Runtime WebGPU)", True)),
        ([cell("ncnn", 9)], ("", None)),
        ([cell("ncnn", 9, device="llvmpipe"), cell("webgpu", failure="crash")], ("no peer runs it", None)),
        ([cell("ncnn", 3), cell("webgpu", 4, clock=345)], ("3 (ncnn Vulkan), but a peer had a lower clock", None)),
    ],
)
def test_against_vulkan_peers(peers, expected):
    assert verdict(run(cell("hekla", 1), *peers), PEERS) == expected


def test_a_tier_must_be_ahead_of_ncnn_in_the_same_tier():
    results = run(*(cell(engine, 2, tier="scalar") for engine in ("hekla", "ncnn")), cell("ncnn", 9))
    assert verdict(results, "ResNet-50, scalar") == ("1 (ncnn Vulkan)", False)
    assert verdict(results, "ResNet-50, fp32") == ("", None)


def test_kernels_are_judged_by_their_share_of_the_vendors_speed():
    def times(ours, theirs):
        return {"hekla": {"microseconds": ours}, "cuda": {"microseconds": theirs}}

    kernels = {
        "product-4096x4096x4096": times(400, 200),
        "softmax": times(400, 200),
        "attention-1x16x4096x64": times(270, 100),
        "attention-1x16x4096x64-causal": times(189, 60),
    }
    results = run(kernels=kernels)
    assert verdict(results, "`product-4096x4096x4096`") == ("0.5", True)
    assert verdict(results, "`softmax") == ("0.5", False)
    assert verdict(results, "`attention-1x16x4096x64`") == ("255", True)
    assert verdict(results, "`attention-1x16x4096x64-causal`") == ("0.7", False)
    assert "| `softmax` | 400 | 1.34 TB/s | 200 | 2.68 TB/s | 0.50 |" in kernel_table(results)
    assert "| 400 | 344 TFLOP/s | 200 | 687 TFLOP/s | 0.50 |" in kernel_table(results)


def test_experiments():
    decode = {"tokens": 256, "plans": 9, "ms_per_token": 0.4, "cache_copies": 0}
    results = run(startup={"empty_ms": 1900, "warm_ms": 251}, lengths={"failure": "crash"}, decode=decode)
    met = [verdict.met for verdict in verdicts(results) if verdict.met is not None]
    assert met == [True, False, False, False, False, False, False, True, True]
    assert verdict(run(decode=decode | {"tokens": 8}), "distilgpt2, ms") == ("Hekla failed", False)


def test_memory_is_judged_by_the_worst_cell():
    results = run(cell("hekla", 1), cell("hekla", 1, batch=32, activation_bytes=120, weight_bytes=400))
    assert verdict(results, "Activation memory") == ("1.2 (ResNet-50, batch 32)", False)
    assert verdict(results, "Weight memory") == ("2 (ResNet-50, batch 32)", False)
    assert verdict(run(cell("hekla", 1, tier="fp32", weight_bytes=400)), "Weight memory")[1]


def test_the_tables_show_both_timings_and_what_the_peers_did():
    sustained = {"median_ms": 5.51, "p99_ms": 6, "clock_mhz": 345}
    ncnn = cell("ncnn", 2, sustained=sustained, settings="no Winograd", on_cpu={"Embed": 2}, version="7")
    text = sections(run(cell("cuda", 0.5), ncnn, cell("webgpu", failure="a | b")))["vulkan"]
    assert "| ResNet-50 | 1 | ncnn Vulkan | 2 | 3 | 1980 | 5.51 | 6 | 345 | 1e-03 |" in text
    assert "| ncnn Vulkan | no Winograd; on the CPU: 2 Embed |" in text
    assert "| ONNX Runtime WebGPU | Failed: a \\| b |" in text
    assert "CUDA" not in text


def test_the_summary_has_a_row_for_each_of_the_zoos_models():
    llama = [cell("hekla", 3, model="llama"), cell("cuda", 2, model="llama")]
    texts = sections(run(cell("hekla", 1), cell("cuda", 2), cell("compile", 0.8), *llama))
    assert texts["summary"].splitlines()[2:] == ["| ResNet-50 | 1 | 1 | 0.50 | 1.25 |"]
    assert "| A Llama of 135M | 1 | 3 | 1.50 |\n" in texts["cuda"]


def test_bars_are_in_proportion():
    picture = ElementTree.fromstring(chart(run(cell("hekla", 1), cell("ncnn", 4), cell("cuda", 2, batch=32))))
    # Each colour's first box is the legend's.
    widths = {
        engine: [float(box.get("width")) for box in picture if box.get("fill") == color][1:]
        for engine, color in COLORS.items()
    }
    assert widths == {"hekla": [135], "cuda": [], "compile": [], "ncnn": [540], "webgpu": []}


def test_publishing_replaces_only_the_sections_that_were_measured(tmp_path):
    page = tmp_path / "performance.md"

    def text(**parts):
        return "".join(f"before\n<!-- benchmark: {name} -->\n\n{part}\n{END}\n" for name, part in parts.items())

    page.write_text(text(summary="stale", vulkan="earlier", cuda="stale"))
    results = run(cell("hekla", 1), cell("cuda", 1))
    fresh = sections(results)
    for _ in range(2):
        publish(results, tmp_path)
        assert page.read_text() == text(summary=fresh["summary"], vulkan="earlier", cuda=fresh["cuda"])
    assert (tmp_path / "latency.svg").read_text() == chart(results)

    page.write_text("unmarked")
    with pytest.raises(ValueError, match="lacks the lines"):
        publish(results, tmp_path)
    assert page.read_text() == "unmarked"
