"""The measures that the model tests rely on must notice a wrong output."""

import math

import numpy as np
import pytest

from zoo.accuracy import relative_error
from zoo.arithmetic import count_operations, share_of_arithmetic
from zoo.evaluation import judge
from zoo.inputs import noise
from zoo.measures import SAME_DETECTIONS, SAME_TEXT, SAME_TOKENS, SIMILAR_EMBEDDINGS, SIMILAR_SOUND
from zoo.trials import Case

EXPECTED = {"small": np.float32([3, 4]), "large": np.float32([3000, 4000])}


def test_error_is_that_of_the_worst_output():
    assert relative_error(EXPECTED | {"small": np.float32([3, 5])}, EXPECTED) == pytest.approx(0.2)


@pytest.mark.parametrize(
    "change",
    [
        {"small": np.float32([3, np.nan])},
        {"small": np.float32([[3, 4]])},
        {"small": np.float16([3, 4])},
        {"other": np.float32([3, 4])},
    ],
    ids=["nan", "shape", "type", "name"],
)
def test_malformed_output_has_infinite_error(change):
    assert relative_error(EXPECTED | change, EXPECTED) == math.inf


def test_zeros_and_empty_outputs_must_be_exact():
    expected = {"empty": np.float32([]), "zeros": np.float32([0, 0])}
    assert relative_error(expected, expected) == 0
    assert relative_error(expected | {"zeros": np.float32([0, 1e-9])}, expected) == math.inf


def scores(*best):
    return {"logits": np.eye(4, dtype=np.float32)[None, list(best)]}


def test_transcript_merges_repeats_unless_a_blank_parts_them():
    assert SAME_TEXT.score(scores(1, 1, 0, 2), scores(0, 1, 2, 2)) == 1
    assert SAME_TEXT.score(scores(1, 0, 1, 2), scores(1, 1, 1, 2)) == 0


def test_small_error_fails_if_it_changes_a_token():
    case = Case({"x": np.zeros(1)}, measure=SAME_TOKENS)
    expected = {"logits": np.float32([[100, 100.1]])}
    assert judge(case, "fp16", {"logits": np.float32([[100, 100.2]])}, expected).passed
    assert not judge(case, "fp16", {"logits": np.float32([[100.2, 100.1]])}, expected).passed
    assert not judge(case, "fp16", {"logits": np.float32([[100, 110]])}, expected).passed


DETECTIONS = np.float32([[0, 0, 0, 10, 10, 0.9, 3], [0, 20, 20, 40, 40, 0.5, 3]])


@pytest.mark.parametrize(
    ("actual", "f1"),
    [
        (DETECTIONS[::-1], 1),
        (DETECTIONS[[0, 0]], 0.5),
        (DETECTIONS[:1], 2 / 3),
        (DETECTIONS[:0], 0),
        (DETECTIONS + np.eye(7)[0], 0),
        (DETECTIONS + np.eye(7)[6], 0),
        (DETECTIONS + 1.5 * np.eye(7)[3], 0.5),
    ],
    ids=["order", "double", "missing", "none", "image", "class", "box"],
)
def test_detections_are_matched_one_to_one(actual, f1):
    assert SAME_DETECTIONS.score({"detections": actual}, {"detections": DETECTIONS}) == pytest.approx(f1)


def test_sound_may_differ_in_phase_but_not_in_pitch_or_length():
    def tone(step, phase=0, length=8000):
        return {"waveform": np.sin(step * np.arange(length) + phase)}

    assert SIMILAR_SOUND.score(tone(0.3, phase=2), tone(0.3)) >= SIMILAR_SOUND.least
    assert SIMILAR_SOUND.score(tone(0.31), tone(0.3)) < SIMILAR_SOUND.least
    assert SIMILAR_SOUND.score(tone(0.3, length=8001), tone(0.3)) < SIMILAR_SOUND.least


def test_one_wrong_embedding_decides_the_score():
    expected = {"embeddings": np.float32([[1, 0], [0, 1]])}
    assert SIMILAR_EMBEDDINGS.score({"embeddings": np.float32([[2, 0], [4, 3]])}, expected) == pytest.approx(0.6)


def test_arithmetic_is_counted_by_node_and_only_in_the_branch_taken(command):
    file = command.folder / command.save("""
        graph (float[1, 2, 5, 5] x, float[3, 2, 3, 3] kernel, bool flag) => (float[1, 3, 3, 2] y)
            <float[3, 2] matrix = {1, 2, 3, 4, 5, 6}> {
          features = Conv(x, kernel)
          turned = Transpose <perm = [0, 1, 3, 2]> (features)
          product = MatMul(turned, matrix)
          y = If(flag) <then_branch = yes () => (float[1, 3, 3, 2] taken) { taken = Relu(product) },
                        else_branch = no () => (float[1, 3, 3, 2] left) { left = Tanh(product) }>
        }""")
    case = Case({"x": noise(1, 2, 5, 5), "kernel": noise(3, 2, 3, 3), "flag": np.array(True)})
    assert +count_operations(file, case) == {"features": 2 * 27 * 18, "product": 2 * 18 * 3, "taken": 18}
    assert share_of_arithmetic(file, case, "^prod|aken") == pytest.approx(126 / 1098)
