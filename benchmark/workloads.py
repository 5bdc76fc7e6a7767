"""What is timed: the models, the engines, and the cells that pair them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Record = dict[str, Any]

BATCHES = (1, 32)
TOKENS = 128


@dataclass(frozen=True)
class Workload:
    title: str
    shape: tuple[int, ...] | None
    """Of the one input, without the batch. None for a text encoder."""
    cuda_multiples: dict[int, float] = field(default_factory=dict)
    """The target at each batch, as a multiple of the CUDA graph's time. Without any, only batch 1 is timed."""
    tiers: bool = False
    """Whether the scalar tier and fp32 are timed too."""
    any_size: bool = False
    """Whether the operators are the same at every image size."""


IMAGE = (3, 224, 224)
# By their names in the zoo.
WORKLOADS = {
    "resnet18": Workload("ResNet-18", IMAGE, {1: 1.25, 32: 2.0}, tiers=True),
    "resnet50": Workload("ResNet-50", IMAGE, {1: 1.25, 32: 2.0}, tiers=True),
    "mobilenetv2": Workload("MobileNetV2", IMAGE, {1: 1.25, 32: 2.0}, tiers=True),
    "minilm": Workload("MiniLM-L6", None, {1: 1.0, 32: 1.25}),
    "bert": Workload("BERT-base", None, {1: 1.0, 32: 1.25}),
    "vit": Workload("ViT-B/16", IMAGE, {1: 1.5, 32: 2.0}),
    "esrgan": Workload("Real-ESRGAN", (3, 256, 256), any_size=True),
    "yolo-raw": Workload("YOLOv8n", (3, 640, 640)),
    "whisper-encoder": Workload("Whisper-tiny encoder", (80, 3000)),
}
# The model of each measurement that is not a cell.
EXPERIMENTS = {"startup": "resnet50", "hosts": "resnet50", "lengths": "bert", "decode": "distilgpt2"}

ENGINES = {"hekla": "Hekla", "cuda": "PyTorch CUDA graph", "ncnn": "ncnn Vulkan", "webgpu": "ONNX Runtime WebGPU"}
VULKAN_PEERS = ("ncnn", "webgpu")
LOWER_TIERS = ("scalar", "fp32")


class Cell(NamedTuple):
    model: str
    engine: str
    batch: int = 1
    tier: str = "fp16"
    """One of fp16, scalar (fp16 without matrix units), fp32, tuned and image."""

    @property
    def precision(self) -> str:
        return "fp32" if self.tier == "fp32" else "fp16"

    @property
    def storage(self) -> str:
        return "image" if self.tier == "image" else "buffer"

    def __str__(self) -> str:
        return f"{self.model} {self.engine} batch {self.batch} {self.tier}"


def cells(
    models: Collection[str], engines: Collection[str], batches: Collection[int], tiers: Collection[str]
) -> Iterator[Cell]:
    """In the order of timing, in which the engines alternate."""
    for model in models:
        workload = WORKLOADS[model]
        for batch in batches:
            if batch != 1 and not workload.cuda_multiples:
                continue
            if "fp16" in tiers:
                yield from (
                    Cell(model, engine, batch) for engine in engines if batch == 1 or engine not in VULKAN_PEERS
                )
            if "tuned" in tiers and "hekla" in engines:
                yield Cell(model, "hekla", batch, "tuned")
        if "image" in tiers and "hekla" in engines and workload.cuda_multiples and 1 in batches:
            yield Cell(model, "hekla", 1, "image")
        for tier in LOWER_TIERS:
            if workload.tiers and tier in tiers and 1 in batches:
                yield from (Cell(model, engine, 1, tier) for engine in engines if engine in ("hekla", "ncnn"))
