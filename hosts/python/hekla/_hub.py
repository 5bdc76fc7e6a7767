"""Finds a language model on disk, or fetches it from the Hugging Face hub."""

import glob
import os
import re
from pathlib import Path
from typing import Any

import huggingface_hub
from huggingface_hub.utils.tqdm import tqdm

from hekla._errors import Error

# A repository, and perhaps a GGUF file in it.
HUB_NAME = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:/(.+\.gguf))?")
MODEL_SUFFIXES = (".gguf", ".onnx", ".hekla")
FOLDER_FILES = [
    "config.json",
    "generation_config.json",
    "model*.safetensors",
    "model.safetensors.index.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "special_tokens_map.json",
    "chat_template.*",
]


def download(repository: str, patterns: list[str]) -> Path:
    """The library leaves its progress bars open, and they would be drawn over the conversation."""
    bars: list[Any] = []

    class Bar(tqdm):
        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **options | {"leave": False})  # type: ignore[no-untyped-call]
            bars.append(self)

    try:
        return Path(huggingface_hub.snapshot_download(repository, allow_patterns=patterns, tqdm_class=Bar))
    finally:
        for bar in reversed(bars):
            bar.close()


def locate(model: str | os.PathLike[str]) -> Path:
    """Only a string that cannot be a mistyped path is taken for a name on the hub."""
    path = Path(model)
    if path.exists():
        return path
    name = HUB_NAME.fullmatch(model) if isinstance(model, str) else None
    if name is None or name[1].endswith(MODEL_SUFFIXES) or Path(path.parts[0]).is_dir():
        raise Error(
            f'"{model}" is no file or folder, nor a name on the hub such as HuggingFaceTB/SmolLM2-135M-Instruct'
        )
    repository, file = name.groups()
    patterns = [re.sub(r"-\d{5}(?=-of-\d{5}\.gguf$)", "-*", glob.escape(file))] if file else FOLDER_FILES
    try:
        folder = download(repository, patterns)
    # Its errors and those of its HTTP library have no common base.
    except Exception as error:
        raise Error(f'"{model}" is no file or folder, and cannot be fetched from the hub: {error}') from error
    if file and not (folder / file).exists():
        raise Error(f'{repository} on the hub has no file "{file}"')
    if not file and not any(folder.glob("model*.safetensors")):
        raise Error(f"{repository} on the hub has no safetensors files; name a GGUF file as {repository}/FILE.gguf")
    return folder / file if file else folder
