"""What the device draws, against the exact distribution."""

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import hekla

# Its logits are the same after any token. A cache is there because a decoder has one.
MODEL = """<ir_version: 10, opset_import: ["": 18]>
table (int64[1, n] input_ids, float[1, 1, p, 1] "past_key_values.0")
    => (float[1, n, v] logits, float[1, 1, t, 1] "present.0")
    <int64[4] column = {1, 1, -1, 1}> {
  rows = Expand(row, square)
  logits = Gather(rows, input_ids)
  numbers = Cast<to = 1>(input_ids)
  fresh = Reshape(numbers, column)
  kept = Concat<axis = 2>("past_key_values.0", fresh)
  "present.0" = Identity(kept)
}"""
DRAWS = 1500


def generator_of(logits, command, device):
    model = onnx.parser.parse_model(MODEL)
    model.graph.initializer.append(numpy_helper.from_array(np.float32([logits]), "row"))
    model.graph.initializer.append(numpy_helper.from_array(np.int64([len(logits)] * 2), "square"))
    return hekla.Generator(command.folder / command.save(model), device=device, precision="fp32")


def exact(logits, seen=(), temperature=1.0, top_k=0, top_p=1.0, min_p=0.0, repetition_penalty=1.0):
    logits = np.array(logits)
    for token in seen:
        logits[token] *= repetition_penalty if logits[token] < 0 else 1 / repetition_penalty
    order = np.argsort(-logits)[: top_k or None]
    shares = np.exp((logits[order] - logits.max()) / temperature)
    before = (np.cumsum(shares) - shares) / shares.sum()
    probabilities = np.zeros(len(logits))
    probabilities[order] = np.where((before < top_p) & (shares >= min_p), shares, 0)
    return probabilities / probabilities.sum()


@pytest.mark.parametrize(
    ("count", "limits", "options"),
    [
        (601, "device", {"temperature": 0.7}),
        (601, "device", {"temperature": 3.0, "top_k": 7}),
        (601, "device", {"temperature": 1.0, "top_p": 0.6}),
        (601, "device", {"temperature": 1.5, "min_p": 0.2}),
        (44, "minimum", {"temperature": 2.0, "top_k": 12, "top_p": 0.8, "min_p": 0.05, "repetition_penalty": 1.6}),
    ],
)
def test_frequencies(command, device, count, limits, options):
    logits = np.random.default_rng(3).normal(0, 2, count)
    generator = generator_of(logits, command, device(limits))
    if "repetition_penalty" in options:
        seen = np.argsort(-logits)[[0, 3, -1]].tolist()
        drawn = [next(generator.generate(seen, seed=seed, **options)) for seed in range(DRAWS)]
    else:
        seen, drawn = [], list(generator.generate([0], max_tokens=DRAWS, seed=5, **options))
    wanted = DRAWS * exact(logits, seen, **options)
    counts = np.bincount(drawn, minlength=count)
    assert not counts[wanted == 0].any()
    assert counts[wanted > 15].all()
    # Pearson's test, with the rare tokens as one class.
    common = wanted >= 5
    got, wanted = (np.append(x[common], x[~common].sum()) for x in (counts, wanted))
    freedom = common.sum()
    assert ((got - wanted) ** 2 / np.maximum(wanted, 1)).sum() < freedom + 4 * np.sqrt(2 * freedom)


def test_the_likeliest_is_the_first_of_equals_and_the_penalty_turns_from_it(command, device):
    generator = generator_of([1, -np.inf, 3, 3, 2.5, -1], command, device())
    assert list(generator.generate([0], max_tokens=2)) == [2, 2]
    assert list(generator.generate([0], max_tokens=4, repetition_penalty=2)) == [2, 3, 4, 2]
    assert set(generator.generate([0], max_tokens=200, temperature=1e6, seed=1)) == {0, 2, 3, 4, 5}


def test_logits_that_are_not_numbers_are_an_error(command, device):
    generator = generator_of([1, np.nan, 3, 3, 2.5, -1], command, device())
    with pytest.raises(hekla.Error, match="not finite"):
        list(generator.generate([0]))
    assert not generator.is_running()
