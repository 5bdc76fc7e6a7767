"""Vision transformers with seeded weights, with the inputs and outputs of Optimum's exports."""

import torch
import transformers

from zoo.inputs import images
from zoo.networks import BATCH, IMAGE, Call, Network
from zoo.networks.seeding import seed_vectors


def image_network(model: torch.nn.Module, axes: dict[int, str], outputs: list[str]) -> Network:
    seed_vectors(model)
    example = {"pixel_values": images(2, 224, 224)["images"]}
    module = Call(model, list(example), outputs).eval()
    return Network(module, example, {"pixel_values": axes} | dict.fromkeys(outputs, BATCH), outputs)


def vit() -> Network:
    torch.manual_seed(0)
    configuration = transformers.ViTConfig(num_labels=1000, initializer_range=0.04)
    return image_network(transformers.ViTForImageClassification(configuration), BATCH, ["logits"])


def dinov2() -> Network:
    torch.manual_seed(0)
    sizes = {"hidden_size": 384, "num_attention_heads": 6, "image_size": 518, "patch_size": 14}
    model = transformers.Dinov2Model(transformers.Dinov2Config(**sizes, initializer_range=0.05))
    return image_network(model, IMAGE, ["last_hidden_state"])


def detr() -> Network:
    torch.manual_seed(0)
    backbone = transformers.ResNetConfig(out_features=["stage4"])
    model = transformers.DetrForObjectDetection(transformers.DetrConfig(backbone_config=backbone, num_labels=91))
    return image_network(model, IMAGE, ["logits", "pred_boxes"])
