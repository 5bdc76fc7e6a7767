"""Makes untrained weights act like trained ones, so that a comparison neither hides faults nor magnifies rounding."""

import torch

from zoo.inputs import images, photographs


def seed_vectors(module: torch.nn.Module) -> None:
    """Biases start as zeros and the norms' scales as ones, which an engine could ignore unnoticed."""
    with torch.no_grad():
        for parameter in module.parameters():
            if parameter.ndim == 1:
                parameter.add_(0.1 * torch.randn_like(parameter))


def sample_images() -> torch.Tensor:
    return torch.cat([torch.from_numpy(photographs(3, 224, 224)), torch.from_numpy(images(1, 224, 224)["images"])])


def seed_batch_norms(module: torch.nn.Module, sample: torch.Tensor) -> None:
    """Gives each norm the statistics of its input, as training does, which keeps activations in fp16's range."""
    norms = [norm for norm in module.modules() if isinstance(norm, torch.nn.BatchNorm2d)]
    module.eval()
    for norm in norms:
        # timm zeroes the norm that ends a residual branch, which would hide the whole branch from a comparison.
        # At full strength, though, an untrained network is chaotic and magnifies rounding errors. So it is if every
        # activation is centred on its kink; this bias leaves about a sixth of the values below it.
        low, high = (0.5, 1.5) if norm.weight.abs().max() > 0.5 else (0.1, 0.3)
        torch.nn.init.uniform_(norm.weight, low, high)
        with torch.no_grad():
            norm.bias.copy_(norm.weight * (1 + 0.3 * torch.randn_like(norm.bias)))
        norm.momentum = 1.0
        norm.train()
    if norms:
        with torch.no_grad():
            module(sample)
    module.eval()
