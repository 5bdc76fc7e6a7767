"""The ways to obtain a model's ONNX file. PyTorch is imported on use, since the default environment lacks it."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from zoo.networks import Network

DEFAULT_EXPORTS = Path(__file__).resolve().parent.parent / "build" / "zoo"


def architecture(name: str, /, **arguments: Any) -> Callable[..., "Network"]:
    """The function MODULE.FUNCTION of `zoo.networks` with these arguments."""
    module, function = name.split(".")
    return lambda **more: getattr(importlib.import_module(f"zoo.networks.{module}"), function)(**arguments, **more)


@dataclass(frozen=True)
class Source:
    """An architecture with seeded weights."""

    build: Callable[..., "Network"]

    def network(self, *, seeded: bool) -> "Network":
        """The model in PyTorch. With seeded weights, nothing is downloaded."""
        if not seeded:
            raise ValueError("only the seeded form of this model is a PyTorch module")
        return self.build()

    def onnx_file(self, folder: Path, *, seeded: bool) -> Path:
        """Exports the model below `folder`, unless it is there already."""
        path = folder / "seeded" / "model.onnx"
        if not path.exists():
            from zoo.export import export

            export(self.network(seeded=True), path)
        return path


@dataclass(frozen=True)
class HubFile(Source):
    repository: str

    def onnx_file(self, folder: Path, *, seeded: bool) -> Path:
        if seeded:
            return super().onnx_file(folder, seeded=True)
        from huggingface_hub import hf_hub_download

        return Path(hf_hub_download(self.repository, "onnx/model.onnx"))
