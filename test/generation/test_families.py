"""A tiny decoder of each family against ONNX Runtime: as a prompt in chunks, token by token, and in a batch."""

import numpy as np
import pytest

import hekla
from zoo.seeded_decoder import reference_logits

FAMILIES = {
    "llama": {},
    "halves": {"quantized": False, "dtype": "float16", "tied": False},
    "qwen3": {"head_norms": True, "head_size": 64, "dtype": "float16"},
    "gemma3": {"head_norms": True, "post_norms": True, "window": 6, "kv_heads": 1},
    "phi": {"rotated": 0.5, "kv_heads": 4},
    "experts": {"experts": 4},
    "optimum": {"attention": "written_out", "kv_heads": 4, "quantized": False},
    "multi-head": {"attention": "multi_head", "kv_heads": 4},
}
TOKENS = np.random.default_rng(2).integers(0, 320, 26).tolist()


def error(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def next_logits(generator, prompts):
    """Of sequences that are decoded together. All but the last token of each must be cached for that."""
    sequences = [generator.add_sequence() for _ in prompts]
    for sequence, prompt in zip(sequences, prompts, strict=True):
        assert generator.start(sequence, prompt, max_tokens=1, returns_logits=True) == len(prompt) - 1
    made = generator.step()
    assert [token.token for token in made] == [token.logits.argmax() for token in made]
    return np.stack([token.logits for token in made])


def check(folder, tolerance, **options):
    wanted = reference_logits(folder / "model.onnx", TOKENS)
    generator = hekla.Generator(folder, chunk_tokens=10, **options)
    assert error(generator.logits(TOKENS), wanted) < tolerance
    assert len(list(generator.generate(TOKENS, max_tokens=1))) == 1
    assert error(next_logits(generator, [TOKENS]), wanted[-1:]) < tolerance
    ends = [1, 9, 26]
    assert error(next_logits(generator, [TOKENS[:end] for end in ends]), wanted[np.array(ends) - 1]) < tolerance


@pytest.mark.parametrize("family", FAMILIES)
def test_logits(decoder, device, family):
    check(decoder(**FAMILIES[family]), 1e-2, device=device())


@pytest.mark.parametrize("family", ["gemma3", "experts", "optimum"])
def test_logits_at_minimum_limits(decoder, device, family):
    check(decoder(**FAMILIES[family]), 2e-5, device=device("minimum"), precision="fp32")


def test_logits_in_images(decoder, device):
    check(decoder(), 1e-2, device=device(), storage="image")


def test_a_residual_stream_past_the_range_of_halves(decoder, device):
    check(decoder(residual_size=4e4), 1e-2, device=device())


def test_a_sequence_that_becomes_long_gets_the_other_angles_throughout(decoder, device):
    folder = decoder(long_after=12)
    generator = hekla.Generator(folder, device=device())
    sequence = generator.add_sequence()
    generator.start(sequence, TOKENS[:11], max_tokens=4, returns_logits=True, stops_at_end_tokens=False)
    for _ in range(4):
        (made,) = generator.step()
        assert error(made.logits, reference_logits(folder / "model.onnx", generator.tokens(sequence)[:-1])[-1]) < 1e-2


def test_a_session_runs_the_same_graph(decoder, device):
    folder = decoder()
    session = hekla.Session(folder / "model.onnx", device=device())
    for declared in session.inputs[2:]:
        session.bind(declared.name.replace("past_key_values", "present"), declared.name, np.zeros((1, 2, 0, 32)))
    steps = [{"input_ids": [TOKENS[first:end]], "attention_mask": [[1] * end]} for first, end in [(0, 25), (25, 26)]]
    logits = np.concatenate([session.run(inputs)["logits"][0] for inputs in steps])
    assert error(logits, reference_logits(folder / "model.onnx", TOKENS)) < 2e-5
