"""Models past each of Hekla's limits, with what the refusal must say. Every one has the input x, of two floats."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

MEMORY_CAP = 4 << 30
HEADER = '<ir_version: 10, opset_import: ["": 18, "local": 1]>'


def model(nodes: str, weights: str = "", functions: str = "") -> bytes:
    text = f"{HEADER} g (float[2] x) => (float[] y) <{weights or 'bool yes = {1}'}> {{ {nodes} }} {functions}"
    return bytes(onnx.parser.parse_model(text).SerializeToString())


def many_nodes() -> bytes:
    # Messages that follow each other are merged, which is quicker than building one.
    node = helper.make_node("Relu", ["x"], ["y"])
    thousand = onnx.ModelProto(graph=onnx.GraphProto(node=[node] * 1000)).SerializeToString()
    return model("y = Relu(x)") + bytes(1000 * thousand)


def doubling_functions() -> bytes:
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    levels = [f"{header} F{i} (x) => (y) {{ t = local.F{i + 1}(x) y = local.F{i + 1}(t) }}" for i in range(40)]
    return model("y = local.F0(x)", functions=" ".join([*levels, f"{header} F40 (x) => (y) {{ y = Relu(x) }}"]))


def nesting() -> bytes:
    nodes = "y = Relu(x)"
    for _ in range(31):
        nodes = f"y = If(yes) <then_branch = t () => (y) {{ {nodes} }}, else_branch = e () => (z) {{ z = Neg(x) }}>"
    return model(nodes)


def loop(iterations: int, step: str) -> bytes:
    body = f"b (int64 i, bool c, float[] a) => (bool d, float[] z) {{ d = Identity(c) z = {step} }}"
    return model(f'y = Loop(n, "", x) <body = {body}>', f"int64 n = {{{iterations}}}")


def growing_sequence() -> bytes:
    step = "d = Identity(c) z = SequenceInsert(a, x)"
    body = f"b (int64 i, bool c, seq(float[2]) a) => (bool d, seq(float[2]) z) {{ {step} }}"
    nodes = f'e = SequenceEmpty() s = Loop(n, "", e) <body = {body}> y = ConcatFromSequence<axis = 0>(s)'
    return model(nodes, "int64 n = {99999}")


def axes(count: int) -> bytes:
    return model("y = Unsqueeze(x, a)", f"int64[{count}] a = {{{', '.join(map(str, range(count)))}}}")


OVERSIZED: dict[str, tuple[Callable[[], bytes], str]] = {
    "rank": (lambda: axes(32), "33 axes, and the limit is 32"),
    "rank of 200,000": (lambda: axes(200_000), "the limit is 32"),
    "nodes": (many_nodes, "more than 1000000 nodes"),
    "nodes through functions": (doubling_functions, "more than 1000000 nodes"),
    "nesting": (nesting, "nested more than 30 deep"),
    "iterations": (lambda: loop(2**62, "Neg(a)"), "100000"),
    "iterations that change a shape": (lambda: loop(100_001, "Concat<axis = 0>(a, x)"), "100000 iterations"),
    "iterations that change a sequence": (growing_sequence, "10000 iterations"),
    "elements of a view": (
        lambda: model("y = Expand(x, s)", "int64[2] s = {1073741824, 2}"),
        "more than 2147483647 elements",
    ),
    "elements of a constant": (
        lambda: model("y = ConstantOfShape(s)", "int64[2] s = {1000000, 1000000}"),
        "more than 2147483647 elements",
    ),
    "parts of a sequence": (
        lambda: model("e = Expand(x, s) q = SplitToSequence(e) y = SequenceLength(q)", "int64[2] s = {100000000, 2}"),
        "100000000 parts",
    ),
    "elements of a range": (
        lambda: model("y = Range(a, b, a)", "float a = {1}, float b = {1e12}"),
        "more than 2147483647 elements",
    ),
}


def write_case(name: str, folder: Path) -> list[str]:
    """Returns the arguments that make `hekla` run it from that folder."""
    (folder / "model.onnx").write_bytes(OVERSIZED[name][0]())
    np.save(folder / "x.npy", np.array([1, 2], np.float32))
    return ["run", "model.onnx", "-i", "x=x.npy", "-o", "out"]
