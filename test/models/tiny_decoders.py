"""A tiny decoder of each family, and how it is checked.

Nearly all of a check's time goes into compiling pipelines, so a family differs from Llama only in its own traits.
"""

import numpy as np
from tiny_checkpoints import prompt_inputs

import hekla
from zoo.seeded_decoder import reference_logits

FAMILIES = {
    "llama": {},
    "halves": {"dtype": "float16"},
    "qwen3": {"head_norms": True, "tied": False},
    "gemma3": {"head_norms": True, "post_norms": True, "window": 6},
    "phi": {"rotated": 0.5},
    "experts": {"experts": 4},
    "optimum": {"attention": "written_out", "kv_heads": 4},
}
TOKENS = np.random.default_rng(2).integers(0, 260, 26).tolist()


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


def check_logits(model, wanted, tolerance, *, batched=False, **options):
    """As a prompt in chunks, as one decoded token, and perhaps in a batch."""
    generator = hekla.Generator(model, chunk_tokens=10, **options)
    assert error(generator.logits(TOKENS), wanted) < tolerance
    assert len(list(generator.generate(TOKENS, max_tokens=1))) == 1
    assert error(next_logits(generator, [TOKENS]), wanted[-1:]) < tolerance
    if batched:
        ends = [1, 9, 26]
        assert error(next_logits(generator, [TOKENS[:end] for end in ends]), wanted[np.array(ends) - 1]) < tolerance
    return generator


def check_decoder(folder, tolerance, **options):
    """Against ONNX Runtime."""
    check_logits(folder, reference_logits(folder / "model.onnx", TOKENS), tolerance, **options)


def check_checkpoint(tiny, model, tolerance, **options):
    """Against its graph on the reference."""
    wanted = hekla.Session(model, device="reference").run(prompt_inputs(tiny.layers, TOKENS))["logits"][0]
    return check_logits(model, wanted, tolerance, **options)
