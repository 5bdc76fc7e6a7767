"""Exports a network with `torch.onnx.export`."""

import warnings
from pathlib import Path

import torch

from zoo.networks import Network


def export(network: Network, path: Path) -> None:
    # Published transformers have their attention written out, without the guards that PyTorch's fused form exports.
    for module in network.module.modules():
        if hasattr(module, "set_attn_implementation"):
            module.set_attn_implementation("eager")
    # The tracer warns of each check of a shape. Running the file at other shapes shows whether one mattered.
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.module,
            tuple(map(torch.from_numpy, network.example.values())),
            str(path),
            input_names=list(network.example),
            output_names=network.outputs,
            dynamic_axes=network.symbolic_axes,
            # As the published files are. The newer exporter's optimizer (onnxscript 0.5) gives two convolutions that
            # read one tensor the same bias when it folds their batch norms.
            dynamo=False,
            opset_version=14,
        )
