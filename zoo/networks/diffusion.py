"""Stable Diffusion 1.5's two networks with seeded weights, with the inputs and outputs of Optimum's exports."""

import diffusers
import torch

from zoo.inputs import denoising_step, noise
from zoo.networks import BATCH, IMAGE, Call, Network
from zoo.networks.seeding import seed_vectors


def unet() -> Network:
    torch.manual_seed(0)
    # The class's other defaults are this model's.
    model = diffusers.UNet2DConditionModel(cross_attention_dim=768)
    seed_vectors(model)
    example = denoising_step(2, 16, 16)
    axes = dict.fromkeys(example, BATCH) | {"sample": IMAGE, "out_sample": IMAGE}
    return Network(Call(model, list(example), ["sample"]).eval(), example, axes, ["out_sample"])


def vae_decoder() -> Network:
    torch.manual_seed(0)
    widths = (128, 256, 512, 512)
    model = diffusers.AutoencoderKL(
        down_block_types=["DownEncoderBlock2D"] * len(widths),
        up_block_types=["UpDecoderBlock2D"] * len(widths),
        block_out_channels=widths,
        layers_per_block=2,
    )
    seed_vectors(model)
    module = torch.nn.Sequential(model.post_quant_conv, model.decoder).eval()
    axes = {"latent_sample": IMAGE, "sample": {0: "batch", 2: "picture_height", 3: "picture_width"}}
    return Network(module, {"latent_sample": noise(2, 4, 4, 4)}, axes, ["sample"])
