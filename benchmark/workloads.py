"""What is timed: the models, the engines, and the cells that pair them."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

Record = dict[str, Any]
Shape = tuple[int, ...]

LARGE_BATCH = 32
BATCHES = (1, LARGE_BATCH)


ENGINES = {
    "hekla": "Hekla",
    "cuda": "PyTorch CUDA graph",
    "compile": "torch.compile",
    "ncnn": "ncnn Vulkan",
    "webgpu": "ONNX Runtime WebGPU",
}
CUDA_PEERS = ("cuda", "compile")
VULKAN_PEERS = ("ncnn", "webgpu")
LOWER_TIERS = ("scalar", "fp32")


@dataclass(frozen=True)
class Workload:
    title: str
    shape: Shape | None
    """Of the first input, without the batch. None for a model that takes tokens."""
    batches: tuple[int, ...] = (1,)
    peers: tuple[str, ...] = (*CUDA_PEERS, *VULKAN_PEERS)
    other_shapes: tuple[Shape, ...] = ()
    tokens: int = 128
    tiers: bool = False
    """Whether the scalar tier and fp32 are timed too."""
    any_size: bool = False
    """Whether the operators are the same at every image size."""
    slow: bool = False
    """Whether its preparation is among the longest, and so should begin first."""

    @property
    def main(self) -> bool:
        """Whether it is one of the six that are timed in every way."""
        return LARGE_BATCH in self.batches


def outside(title: str, shape: Shape | None = None, tokens: int = 128) -> Workload:
    return Workload(title, shape, peers=("cuda",), tokens=tokens)


IMAGE = (3, 224, 224)
LATENT = (4, 64, 64)
# By their names in `benchmark/architectures.py`.
OUTSIDE_THE_ZOO = {
    "densenet": outside("DenseNet-121", IMAGE),
    "resnext": outside("ResNeXt-50", IMAGE),
    "inception": outside("Inception v3", (3, 299, 299)),
    "swin": outside("Swin-T", IMAGE),
    "deeplab": outside("DeepLabV3", (3, 384, 384)),
    "segformer": outside("SegFormer-B0", (3, 512, 512)),
    "sam": outside("SAM's ViT-B encoder", (3, 1024, 1024)),
    "clip-text": outside("CLIP-L's text encoder", tokens=77),
    "llama": outside("A Llama of 135M", tokens=256),
    "lstm": outside("A bidirectional LSTM"),
}
# The others by their names in the zoo.
WORKLOADS = {
    "resnet18": Workload("ResNet-18", IMAGE, BATCHES, tiers=True),
    "resnet50": Workload("ResNet-50", IMAGE, BATCHES, tiers=True),
    "mobilenetv2": Workload("MobileNetV2", IMAGE, BATCHES, tiers=True),
    "minilm": Workload("MiniLM-L6", None, BATCHES),
    "bert": Workload("BERT-base", None, BATCHES),
    "vit": Workload("ViT-B/16", IMAGE, BATCHES),
    "esrgan": Workload("Real-ESRGAN", (3, 256, 256), any_size=True, slow=True),
    "yolo-raw": Workload("YOLOv8n", (3, 640, 640)),
    "whisper-encoder": Workload("Whisper-tiny encoder", (80, 3000)),
    "sd-unet": Workload("Stable Diffusion UNet", LATENT, (2,), CUDA_PEERS, ((), (77, 768)), slow=True),
    "sd-vae": Workload("Stable Diffusion VAE decoder", LATENT, peers=CUDA_PEERS, slow=True),
} | OUTSIDE_THE_ZOO
# The model of each measurement that is not a cell.
EXPERIMENTS = {"startup": "resnet50", "hosts": "resnet50", "lengths": "bert", "decode": "distilgpt2"}


class Cell(NamedTuple):
    model: str
    engine: str
    batch: int = 1
    tier: str = "fp16"
    """One of fp16, scalar (fp16 without cooperative matrices), fp32, tuned and image."""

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
    """Batch 1 stands for a model's least."""
    for model in models:
        workload = WORKLOADS[model]
        able = [engine for engine in engines if engine == "hekla" or engine in workload.peers]
        for batch in workload.batches:
            if (batch if batch == LARGE_BATCH else 1) not in batches:
                continue
            if "fp16" in tiers:
                yield from (Cell(model, engine, batch) for engine in able if batch == 1 or engine not in VULKAN_PEERS)
            if "tuned" in tiers and "hekla" in engines:
                yield Cell(model, "hekla", batch, "tuned")
        if "image" in tiers and "hekla" in engines and workload.main and 1 in batches:
            yield Cell(model, "hekla", 1, "image")
        for tier in LOWER_TIERS:
            if workload.tiers and tier in tiers and 1 in batches:
                yield from (Cell(model, engine, 1, tier) for engine in engines if engine in ("hekla", "ncnn"))
