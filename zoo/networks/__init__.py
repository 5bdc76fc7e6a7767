"""The architectures in PyTorch, a module for each kind. Those take seconds to import, so each waits for its use."""

from dataclasses import dataclass

import torch

from zoo.inputs import Tensors

BATCH = {0: "batch"}
IMAGE = {0: "batch", 2: "height", 3: "width"}
SEQUENCE = {0: "batch", 1: "sequence"}


@dataclass(frozen=True)
class Network:
    module: torch.nn.Module
    example: Tensors
    """The arguments of the module, in order. No symbolic axis may have size 1: the exporter would keep it at that."""
    symbolic_axes: dict[str, dict[int, str]]
    """By the name of an input or output."""
    outputs: list[str]


class Call(torch.nn.Module):
    """Gives a transformers model positional arguments and plain tensors as results, as the exporter wants them."""

    def __init__(self, model: torch.nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors: torch.Tensor) -> torch.Tensor | tuple[torch.Tensor, ...]:
        results = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return results[self.outputs[0]] if len(self.outputs) == 1 else tuple(results[name] for name in self.outputs)


def additive_mask(allowed: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """An attention mask as the published files make it: zero, or the lowest float."""
    return (1.0 - allowed.to(dtype)) * torch.finfo(dtype).min


def causal_mask(input_ids: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    positions = torch.arange(input_ids.shape[1], device=input_ids.device)
    return additive_mask(positions <= positions[:, None], dtype)[None, None]
