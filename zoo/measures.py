"""What a model's users look at where rounding decides the output: classes, tokens, detections, sound."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from zoo.accuracy import relative_error
from zoo.inputs import Tensors


@dataclass(frozen=True)
class Measure:
    """A score that must reach a bound, as well as the relative error keeping to its own."""

    description: str
    score: Callable[[Tensors, Tensors], float]
    least: float = 1.0
    error: Callable[[Tensors, Tensors], float] = relative_error
    bounds_error: bool = True
    """False if rounding decides every element, so that the score alone counts. The error is reported all the same."""


def same_decisions(description: str, decide: Callable[[Tensors], Any]) -> Measure:
    return Measure(description, lambda actual, expected: float(np.array_equal(decide(actual), decide(expected))))


def first(outputs: Tensors) -> NDArray[Any]:
    return next(iter(outputs.values()))


def transcript(outputs: Tensors) -> NDArray[np.int64]:
    """Greedy CTC decoding, in which repeats merge and class 0 is the blank. Rows of a row's index and a class."""
    best = first(outputs).argmax(-1)
    kept = (best != 0) & (np.diff(best, prepend=0) != 0)
    return np.stack([np.nonzero(kept)[0], best[kept]], 1)


SAME_CLASS = same_decisions("the same best class", lambda outputs: outputs["logits"].argmax(-1))
SAME_TEXT = same_decisions("the same text", transcript)
SAME_SPEECH = same_decisions("the same frames are speech", lambda outputs: outputs["output"] > 0.5)


# Halves are 0.03 apart at the size of GPT-2's logits.
TIE = 0.03


def same_tokens(actual: Tensors, expected: Tensors) -> float:
    logits = expected["logits"]
    chosen = np.take_along_axis(logits, actual["logits"].argmax(-1, keepdims=True), -1)
    return float(np.all(logits.max(-1, keepdims=True) - chosen <= TIE))


SAME_TOKENS = Measure(f"the same token at each step, or one within {TIE} of the best logit", same_tokens)


def embedding_cosine(actual: Tensors, expected: Tensors) -> float:
    """That of the least similar sentence."""
    ours, theirs = actual["embeddings"].astype(np.float64), expected["embeddings"].astype(np.float64)
    return float(np.min(np.sum(ours * theirs, 1) / np.linalg.norm(ours, axis=1) / np.linalg.norm(theirs, axis=1)))


SIMILAR_EMBEDDINGS = Measure("cosine of the sentence embeddings", embedding_cosine, 0.99, bounds_error=False)

MATCHING_OVERLAP = 0.9


def match_detections(actual: NDArray[Any], expected: NDArray[Any]) -> tuple[list[int], list[int]]:
    """Pairs rows of image, left, top, right, bottom, score and class, each at most once."""
    ours, theirs = actual[:, None], expected[None]
    sides = np.minimum(ours[..., 3:5], theirs[..., 3:5]) - np.maximum(ours[..., 1:3], theirs[..., 1:3])
    shared = sides.clip(0).prod(-1)
    areas = (ours[..., 3:5] - ours[..., 1:3]).prod(-1) + (theirs[..., 3:5] - theirs[..., 1:3]).prod(-1)
    overlaps = shared / (areas - shared) * (ours[..., [0, 6]] == theirs[..., [0, 6]]).all(-1)
    rows, columns = [], []
    while overlaps.size and overlaps.max() >= MATCHING_OVERLAP:
        row, column = np.unravel_index(overlaps.argmax(), overlaps.shape)
        overlaps[row], overlaps[:, column] = 0, 0
        rows.append(int(row))
        columns.append(int(column))
    return rows, columns


def detection_f1(actual: Tensors, expected: Tensors) -> float:
    """No detection on either side scores 0: such an input tests nothing."""
    ours, theirs = actual["detections"], expected["detections"]
    return 2 * len(match_detections(ours, theirs)[0]) / max(len(ours) + len(theirs), 1)


def detection_error(actual: Tensors, expected: Tensors) -> float:
    ours, theirs = actual["detections"], expected["detections"]
    rows, columns = match_detections(ours, theirs)
    return relative_error(
        {"boxes": ours[rows, 1:5], "scores": ours[rows, 5]},
        {"boxes": theirs[columns, 1:5], "scores": theirs[columns, 5]},
    )


SAME_DETECTIONS = Measure(f"F1 of the detections at IoU {MATCHING_OVERLAP}", detection_f1, 0.95, detection_error)


def spectrogram(waveform: NDArray[Any], size: int = 1024) -> NDArray[Any]:
    frames = np.lib.stride_tricks.sliding_window_view(waveform.ravel(), size)[:: size // 4]
    return np.abs(np.fft.rfft(frames * np.hanning(size)))


def spectral_ratio(actual: Tensors, expected: Tensors) -> float:
    """Signal to error in decibels, of the magnitude spectrogram. Another length scores minus infinity."""
    ours, theirs = first(actual), first(expected)
    if ours.shape != theirs.shape:
        return -math.inf
    error = relative_error({"": spectrogram(ours)}, {"": spectrogram(theirs)})
    return -20 * math.log10(error) if error > 0 else math.inf


SIMILAR_SOUND = Measure("dB of the spectrogram over its error", spectral_ratio, 20, bounds_error=False)
# Quantized activations make noise of any rounding: ONNX Runtime scores 22 against itself if its input changes by 1e-4.
SIMILAR_QUANTIZED_SOUND = Measure(SIMILAR_SOUND.description, spectral_ratio, 12, bounds_error=False)
