"""The ways to obtain a model's ONNX file. PyTorch is imported on use, since the default environment lacks it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from zoo.networks import Network

DEFAULT_EXPORTS = Path(__file__).resolve().parent.parent / "build" / "zoo"


class Source(ABC):
    @abstractmethod
    def network(self, *, seeded: bool) -> "Network":
        """The model in PyTorch. With seeded weights, nothing is downloaded."""

    def onnx_file(self, folder: Path, *, seeded: bool) -> Path:
        """Exports the model below `folder`, unless it is there already."""
        path = folder / ("seeded" if seeded else "trained") / "model.onnx"
        if not path.exists():
            from zoo.export import export

            export(self.network(seeded=seeded), path)
        return path


@dataclass(frozen=True)
class TimmModel(Source):
    name: str

    def network(self, *, seeded: bool) -> "Network":
        from zoo.networks import timm_classifier

        return timm_classifier(self.name, seeded=seeded)


@dataclass(frozen=True)
class PublishedEncoder(Source):
    """A BERT encoder that is published as ONNX. The sizes describe it for a seeded export."""

    repository: str
    layers: int
    width: int
    heads: int

    def network(self, *, seeded: bool) -> "Network":
        from zoo.networks import seeded_bert

        if not seeded:
            raise ValueError(f"{self.repository} publishes its trained weights only as ONNX")
        return seeded_bert(self.layers, self.width, self.heads)

    def onnx_file(self, folder: Path, *, seeded: bool) -> Path:
        if seeded:
            return super().onnx_file(folder, seeded=True)
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self.repository, "onnx/model.onnx"))
