"""How the work grows with a model's nodes and a loop's iterations, and how soon a model past a limit is refused."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import onnx
from onnx import helper

from benchmark import growing_loop
from benchmark.oversized import MEMORY_CAP, OVERSIZED, write_case
from benchmark.tables import verdict_table
from benchmark.targets import Verdict, at_most

NODE_COUNTS = (10_000, 100_000)
# Ten times the nodes, with as much again allowed for caches and for sorting.
MOST_GROWTH = 20
REFUSAL_SECONDS = 1
REPEATS = 3


def chain(count: int) -> list[onnx.NodeProto]:
    """Matmuls, each with a residual around it."""
    steps = [("MatMul", "w"), ("Tanh", None), ("Softmax", None), ("Add", "")]
    nodes = []
    for index in range(count):
        op, other = steps[index % len(steps)]
        extra = [] if other is None else [other or f"v{index - 3}"]
        nodes.append(helper.make_node(op, [f"v{index}", *extra], [f"v{index + 1}"]))
    return nodes


def fan(count: int) -> list[onnx.NodeProto]:
    """Branches that are all alive at once."""
    nodes = [helper.make_node("Softmax", ["v0"], [f"v{index}"]) for index in range(1, count)]
    return [*nodes, helper.make_node("Concat", [node.output[0] for node in nodes], [f"v{count}"], axis=0)]


def rows(count: int) -> list[onnx.NodeProto]:
    """A tensor that is made of many parts, and has as many readers."""
    parts = [f"v{index}" for index in range(1, count - 2)]
    return [
        helper.make_node("Concat", ["v0"] * len(parts), ["whole"], axis=0),
        helper.make_node("Split", ["whole"], [f"{part}-in" for part in parts], num_outputs=len(parts)),
        *(helper.make_node("Softmax", [f"{part}-in"], [part]) for part in parts),
        helper.make_node("Concat", parts, [f"v{count}"], axis=0),
    ]


def elementwise(count: int) -> list[onnx.NodeProto]:
    """In reverse order, which the converter must sort."""
    return [helper.make_node("Add", [f"v{index}", "w"], [f"v{index + 1}"]) for index in reversed(range(count))]


def save(nodes: list[onnx.NodeProto], path: Path) -> None:
    x, y = (helper.make_tensor_value_info(f"v{index}", onnx.TensorProto.FLOAT, None) for index in (0, len(nodes)))
    weight = helper.make_tensor("w", onnx.TensorProto.FLOAT, [8, 8], [0.1] * 64)
    graph = helper.make_graph(nodes, "scaling", [x], [y], [weight])
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)]), path)


def seconds_of(command: list[str | Path], folder: Path, status: int) -> float:
    """The least of a few times, so that compiling shaders is left out."""

    def cap() -> None:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_CAP, MEMORY_CAP))

    times = []
    for _ in range(REPEATS):
        start = time.perf_counter()
        result = subprocess.run(
            command, cwd=folder, capture_output=True, text=True, check=False, preexec_fn=cap if status else None
        )
        times.append(time.perf_counter() - start)
        if result.returncode != status:
            sys.exit(f"benchmark: hekla ended with status {result.returncode}: {result.stderr}")
    return min(times)


def verdicts(hekla: Path, folder: Path) -> Iterator[Verdict]:
    # First, since a child's peak memory counts from this process's, which the large graphs raise.
    yield from growing_loop.verdicts(hekla, folder)
    forms: list[Callable[[int], list[onnx.NodeProto]]] = [chain, fan, rows, elementwise]
    for form in forms:
        for count in NODE_COUNTS:
            save(form(count), folder / f"{count}.onnx")
        for work, options in {"loading": [], "with planning": ["--plan", "--shape", "v0=8x8"]}.items():
            small, large = (
                seconds_of([hekla, "inspect", f"{count}.onnx", *options], folder, 0) for count in NODE_COUNTS
            )
            subject = f"{form.__name__}, {work}: 100,000 nodes over 10,000"
            yield at_most(subject, MOST_GROWTH, large / small, {}, f" ({small:.2f} and {large:.2f} s)")
    for name in OVERSIZED:
        seconds = seconds_of([hekla, *write_case(name, folder)], folder, 1)
        yield at_most(f"{name}: seconds to the refusal", REFUSAL_SECONDS, seconds, {})


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmark.scaling", description=__doc__)
    parser.add_argument("--hekla", type=Path, default=Path("build/bin/hekla"), help="the program")
    with tempfile.TemporaryDirectory() as folder:
        judged = list(verdicts(parser.parse_args().hekla.resolve(), Path(folder)))
    print(verdict_table(judged))
    return 0 if all(verdict.met for verdict in judged) else 1


if __name__ == "__main__":
    sys.exit(main())
