"""Greedy decoding with the inputs and outputs that Optimum gives a decoder."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from zoo.accuracy import Run
from zoo.inputs import Tensors

PAST, PRESENT = "past_key_values.", "present."
HEAD_SIZE = 64


def empty_cache(batch: int, layers: int, heads: int, kinds: tuple[str, ...] = ("",)) -> Tensors:
    names = [f"{PAST}{layer}.{kind}{part}" for layer in range(layers) for kind in kinds for part in ("key", "value")]
    return dict.fromkeys(names, np.zeros((batch, heads, 0, HEAD_SIZE), np.float32))


def merged_decoder_start(batch: int, layers: int, heads: int) -> Tensors:
    """A merged decoder holds the first step and the later ones as the branches of an If."""
    return empty_cache(batch, layers, heads, ("decoder.", "encoder.")) | {"use_cache_branch": np.array([False])}


def next_inputs(inputs: Tensors, outputs: Tensors, chosen: NDArray[np.int64]) -> Tensors:
    # After its first step, a merged decoder gives empty tensors for what it keeps of the encoder's output.
    cache = {name.replace(PRESENT, PAST): x for name, x in outputs.items() if name.startswith(PRESENT) and x.size}
    following = inputs | cache | {"input_ids": chosen}
    if "use_cache_branch" in inputs:
        return following | {"use_cache_branch": np.array([True])}
    return following | {
        "attention_mask": np.hstack([inputs["attention_mask"], np.ones_like(chosen)]),
        "position_ids": inputs["position_ids"][:, -1:] + 1,
    }


def decode(count: int) -> Callable[[Run, Tensors], Tensors]:
    """Gives the logits of each step and the last cache. Each engine is fed its own cache, but the tokens that the first
    to be driven has chosen, since after a tie two texts could not be compared."""
    text: list[NDArray[np.int64]] = []

    def drive(run: Run, inputs: Tensors) -> Tensors:
        logits = []
        for step in range(count):
            outputs = run(inputs)
            logits.append(outputs["logits"][:, -1])
            if step == len(text):
                text.append(logits[-1].argmax(-1)[:, None])
            inputs = next_inputs(inputs, outputs, text[step])
        return {"logits": np.stack(logits, 1)} | {name: x for name, x in inputs.items() if name.startswith(PAST)}

    return drive
