"""The zoo's models: where each comes from and what it is fed."""

from dataclasses import dataclass

from zoo.inputs import Tensors, images, tokens
from zoo.sources import PublishedEncoder, Source, TimmModel


@dataclass(frozen=True)
class Model:
    source: Source
    cases: list[Tensors]
    """Inputs of different shapes. The benchmark times the first."""


MODELS = {
    "resnet50": Model(TimmModel("resnet50.a1_in1k"), [images(1, 224, 224), images(2, 161, 135)]),
    "minilm": Model(
        PublishedEncoder("Xenova/all-MiniLM-L6-v2", layers=6, width=384, heads=12), [tokens(1, 128), tokens(3, 37)]
    ),
}
