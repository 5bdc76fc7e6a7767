"""Seeded inputs for each kind of model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Tensors = dict[str, NDArray[Any]]

# BERT's vocabulary: the ordinary words follow the special and unused tokens.
FIRST_WORD = 1000
VOCABULARY_SIZE = 30522
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def images(batch: int, height: int, width: int) -> Tensors:
    return {"images": np.random.default_rng(0).standard_normal((batch, 3, height, width), dtype=np.float32)}


def photographs(batch: int, height: int, width: int) -> NDArray[np.float32]:
    """Up to three of scikit-image's photographs, normalized as for ImageNet."""
    from skimage import data

    pictures = [Image.fromarray(load()).resize((width, height)) for load in (data.chelsea, data.astronaut, data.coffee)]
    pixels = (np.array(pictures[:batch]) / 255 - IMAGENET_MEAN) / IMAGENET_DEVIATION
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)


def tokens(batch: int, length: int) -> Tensors:
    """Each row is shorter than the one before and padded, so that a batch depends on its mask."""
    positions = np.arange(length)
    lengths = length - np.arange(batch)[:, None] * (length // (batch + 1))
    mask = (positions < lengths).astype(np.int64)
    return {
        "input_ids": np.random.default_rng(0).integers(FIRST_WORD, VOCABULARY_SIZE, (batch, length)) * mask,
        "attention_mask": mask,
        "token_type_ids": (positions >= lengths // 2) * mask,
    }


def prompt(batch: int, length: int) -> Tensors:
    """distilgpt2's inputs with an empty cache."""
    cache = [f"past_key_values.{layer}.{part}" for layer in range(6) for part in ("key", "value")]
    return {
        "input_ids": np.random.default_rng(0).integers(FIRST_WORD, VOCABULARY_SIZE, (batch, length)),
        **dict.fromkeys(cache, np.zeros((batch, 12, 0, 64), np.float32)),
        "attention_mask": np.ones((batch, length), np.int64),
        "position_ids": np.tile(np.arange(length), (batch, 1)),
    }


def spectrograms(batch: int) -> Tensors:
    return {"input_features": np.random.default_rng(0).standard_normal((batch, 80, 3000), np.float32)}


def describe_shape(inputs: Tensors) -> str:
    """The shape of the first input, such as 1x3x224x224."""
    return "x".join(map(str, next(iter(inputs.values())).shape))
