"""Seeded inputs for each kind of model."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Tensors = dict[str, NDArray[Any]]

# BERT's vocabulary: the ordinary words follow the special and unused tokens.
FIRST_WORD = 1000
VOCABULARY_SIZE = 30522


def images(batch: int, height: int, width: int) -> Tensors:
    return {"images": np.random.default_rng(0).standard_normal((batch, 3, height, width), dtype=np.float32)}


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
