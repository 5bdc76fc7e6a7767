"""Inputs that need no download: seeded numbers, photographs and drawn text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

Tensors = dict[str, NDArray[Any]]

# BERT's vocabulary: the ordinary words follow the special and unused tokens.
FIRST_WORD = 1000
VOCABULARY_SIZE = 30522
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


def noise(*shape: int) -> NDArray[np.float32]:
    return np.random.default_rng(0).standard_normal(shape, np.float32)


def images(batch: int, height: int, width: int) -> Tensors:
    return {"images": noise(batch, 3, height, width)}


def denoising_step(batch: int, height: int, width: int) -> Tensors:
    """Latents, each at a time of its own, and the encodings of their prompts."""
    return {
        "sample": noise(batch, 4, height, width),
        "timestep": 981 - 300 * np.arange(batch),
        "encoder_hidden_states": noise(batch, 77, 768),
    }


def planes(pictures: list[Image.Image], mean: Any, deviation: Any) -> NDArray[np.float32]:
    pixels = (np.array(pictures) / 255 - mean) / deviation
    return np.ascontiguousarray(pixels.transpose(0, 3, 1, 2), np.float32)


def photographs(batch: int, height: int, width: int) -> NDArray[np.float32]:
    """Up to three of scikit-image's photographs, normalized as for ImageNet."""
    from skimage import data

    pictures = [Image.fromarray(load()).resize((width, height)) for load in (data.chelsea, data.astronaut, data.coffee)]
    return planes(pictures[:batch], IMAGENET_MEAN, IMAGENET_DEVIATION)


def pages(texts: list[str], height: int, width: int, font_size: int) -> NDArray[np.float32]:
    """Each text in black on white, with values from -1 to 1."""
    pictures = [Image.new("RGB", (width, height), "white") for _ in texts]
    for picture, text in zip(pictures, texts, strict=True):
        ImageDraw.Draw(picture).text((8, 4), text, "black", ImageFont.load_default(font_size), spacing=font_size)
    return planes(pictures, 0.5, 0.5)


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


def describe_shape(inputs: Tensors) -> str:
    """The shape of the first input, such as 1x3x224x224."""
    return "x".join(map(str, next(iter(inputs.values())).shape))
