"""The zoo's models: where each comes from and what it is fed."""

from dataclasses import dataclass

from zoo.inputs import Tensors, images, prompt, spectrograms, tokens
from zoo.sources import HubFile, Source, architecture


@dataclass(frozen=True)
class Model:
    source: Source
    cases: list[Tensors]
    """Inputs of different shapes. The benchmark times the first."""


def timm(name: str) -> Model:
    return Model(Source(architecture("classifiers.classifier", name=name)), [images(1, 224, 224), images(2, 161, 135)])


MODELS = {
    "resnet18": timm("resnet18"),
    "resnet50": timm("resnet50"),
    "mobilenetv2": timm("mobilenetv2_100"),
    "vit": Model(Source(architecture("vision.vit")), [{"pixel_values": images(1, 224, 224)["images"]}]),
    "yolo": Model(Source(architecture("yolo.yolo", suppression=True)), [images(1, 640, 640)]),
    "yolo-raw": Model(Source(architecture("yolo.yolo", suppression=False)), [images(1, 640, 640)]),
    "esrgan": Model(Source(architecture("esrgan.esrgan")), [images(1, 32, 32)]),
    "minilm": Model(
        HubFile(architecture("text.bert", layers=6, width=384, heads=12), "Xenova/all-MiniLM-L6-v2"),
        [tokens(1, 128), tokens(3, 37)],
    ),
    "bert": Model(Source(architecture("text.bert", layers=12, width=768, heads=12)), [tokens(1, 128), tokens(3, 37)]),
    "distilgpt2": Model(Source(architecture("text.distilgpt2")), [prompt(1, 8)]),
    "whisper-encoder": Model(Source(architecture("speech.whisper_encoder")), [spectrograms(1)]),
}
