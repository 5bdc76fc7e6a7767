"""timm's image classifiers."""

import timm
import torch

from zoo.inputs import images
from zoo.networks import BATCH, IMAGE, Network
from zoo.networks.seeding import sample_images, seed_batch_norms, seed_vectors


def classifier(name: str, *, seeded: bool = True) -> Network:
    torch.manual_seed(0)
    module = timm.create_model(name, pretrained=not seeded)
    if seeded:
        seed_vectors(module)
        seed_batch_norms(module, sample_images())
    return Network(module.eval(), images(2, 224, 224), {"images": IMAGE, "logits": BATCH}, ["logits"])
