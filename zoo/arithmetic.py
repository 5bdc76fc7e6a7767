"""Counts a model's arithmetic node by node, from the shapes that ONNX Runtime's profiler sees."""

import json
import math
import re
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import onnx
import onnxruntime

from zoo.accuracy import run_session, session_options
from zoo.trials import Case

# These move data or are control flow, and compute nothing.
FREE = {
    *("Cast", "Concat", "Constant", "ConstantOfShape", "Expand", "Flatten", "Gather", "GatherElements", "GatherND"),
    *("Identity", "If", "Loop", "Pad", "Reshape", "Scan", "ScatterND", "Shape", "Size", "Slice", "Split", "Squeeze"),
    *("Tile", "Transpose", "Unsqueeze"),
}


def all_nodes(graph: onnx.GraphProto) -> Iterator[onnx.NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield from all_nodes(attribute.g)


def operations(operator: str, inputs: list[list[int]], outputs: list[list[int]]) -> int:
    """Two for each multiply-add of a matmul or a convolution; otherwise the elements of the largest tensor."""
    match operator:
        case "Conv" | "ConvInteger":
            return 2 * math.prod(outputs[0]) * math.prod(inputs[1][1:])
        case "ConvTranspose":
            return 2 * math.prod(inputs[0]) * math.prod(inputs[1][1:])
        case "MatMul" | "MatMulInteger":
            return 2 * math.prod(outputs[0]) * inputs[0][-1]
        case "Gemm":
            return 2 * math.prod(inputs[0]) * outputs[0][1]
        case "LSTM" | "GRU" | "RNN":
            return 2 * math.prod(inputs[0][:2]) * (math.prod(inputs[1]) + math.prod(inputs[2]))
    return 0 if operator in FREE else max(map(math.prod, inputs + outputs))


def count_operations(file: Path, case: Case) -> Counter[str]:
    """By the name that `--keep-fp32` sees."""
    model = onnx.load(file)
    nodes = list(all_nodes(model.graph))
    names = [node.name or node.output[0] for node in nodes]
    for index, node in enumerate(nodes):
        node.name = f"#{index}"
    options = session_options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    # The profiler does not see the shape of a weight that has been packed.
    options.add_session_config_entry("session.disable_prepacking", "1")
    options.enable_profiling = True
    with tempfile.TemporaryDirectory() as folder:
        options.profile_file_prefix = f"{folder}/profile"
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
        case.drive(lambda inputs: run_session(session, inputs), case.inputs)
        events = json.loads(Path(session.end_profiling()).read_bytes())

    counts: Counter[str] = Counter()
    for event in events:
        if found := re.fullmatch(r"#(\d+)_kernel_time", event["name"]):
            inputs, outputs = (
                [shape for entry in event["args"][key] for shape in entry.values()]
                for key in ("input_type_shape", "output_type_shape")
            )
            counts[names[int(found[1])]] += operations(event["args"]["op_name"], inputs, outputs)
    return counts


def share_of_arithmetic(file: Path, case: Case, pattern: str) -> float:
    counts = count_operations(file, case)
    return sum(count for name, count in counts.items() if re.search(pattern, name)) / counts.total()
