"""The networks in PyTorch, made ready for inference."""

from pathlib import Path

import torch
from torch.nn.utils.fusion import fuse_conv_bn_eval

from benchmark import samples
from zoo.inputs import Tensors
from zoo.networks import Network

LONGEST_JOINED_STACK = 20


def fold_batch_norms(module: torch.nn.Module, example: Tensors) -> None:
    """Finds the pairs by running the network, since symbolic tracing fails on some and misses timm's norms."""
    names = {part: name for name, part in module.named_modules()}
    convolved: list[tuple[torch.nn.Module, torch.Tensor]] = []
    pairs: list[tuple[torch.nn.Module, torch.nn.Module]] = []

    def note(part: torch.nn.Module, inputs: tuple[torch.Tensor, ...], output: torch.Tensor) -> None:
        if isinstance(part, torch.nn.Conv2d):
            convolved.append((part, output))
        else:
            pairs.extend((convolution, part) for convolution, tensor in convolved if tensor is inputs[0])

    if not any(isinstance(part, torch.nn.BatchNorm2d) for part in names):
        return
    hooks = [p.register_forward_hook(note) for p in names if isinstance(p, torch.nn.Conv2d | torch.nn.BatchNorm2d)]
    module(*map(torch.from_numpy, example.values()))
    for hook in hooks:
        hook.remove()
    for convolution, norm in pairs:
        module.set_submodule(names[convolution], fuse_conv_bn_eval(convolution, norm))
        # timm keeps the activation inside the norm.
        module.set_submodule(names[norm], getattr(norm, "act", torch.nn.Identity()))


def use_fused_attention(module: torch.nn.Module) -> None:
    """SDPA by another name. By its own, transformers adds a mask in a capture or a trace, which is slower."""
    for part in module.modules():
        if hasattr(part, "fused_attn"):
            part.fused_attn = True
        if hasattr(part, "set_attn_implementation"):
            from transformers import AttentionInterface

            AttentionInterface.register("fused", AttentionInterface()["sdpa"])
            part.set_attn_implementation("fused")


def inference_network(name: str) -> Network:
    network = samples.network(name)
    fold_batch_norms(network.module.eval().requires_grad_(False), network.example)
    use_fused_attention(network.module.requires_grad_(False))
    return network


def separate_blocks(module: torch.nn.Module) -> None:
    """pnnx joins the sums of a residual stack into one expression, whose text doubles with each block.

    A copy after a block ends the expression, and leaves no layer in ncnn.
    """
    for stack in module.modules():
        if isinstance(stack, torch.nn.Sequential) and len(stack) > LONGEST_JOINED_STACK:
            for block in stack:
                block.register_forward_hook(lambda _block, _inputs, output: output.clone())


def trace(name: str, inputs: Tensors, path: Path) -> None:
    module, example = inference_network(name).module, tuple(map(torch.from_numpy, inputs.values()))
    separate_blocks(module)
    torch.jit.trace(module, example, check_trace=False).save(str(path))
