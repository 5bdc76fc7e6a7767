"""Exports a network with `torch.onnx.export`."""

import shutil
import sys
from pathlib import Path

import torch

from zoo.networks import Network


def export(network: Network, path: Path) -> None:
    """Writes `path`, in a folder that appears only once it is complete."""
    print(f"exporting {path}", file=sys.stderr)
    # Published transformers have their attention written out, without the guards that PyTorch's fused form exports.
    for module in network.module.modules():
        if hasattr(module, "set_attn_implementation"):
            module.set_attn_implementation("eager")
    partial = path.parent.with_suffix(".partial")
    partial.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        network.module,
        tuple(map(torch.from_numpy, network.example.values())),
        partial / path.name,
        input_names=list(network.example),
        output_names=network.outputs,
        dynamic_axes=network.symbolic_axes,
        # As the published files are. The newer exporter's optimizer (onnxscript 0.5) gives two convolutions that
        # read one tensor the same bias when it folds their batch norms.
        dynamo=False,
        opset_version=14,
    )
    if path.parent.exists():
        shutil.rmtree(path.parent)
    partial.rename(path.parent)
