"""Every tiny decoder and checkpoint in a generator, in the forms whose pipelines take too long for the usual tests."""

import numpy as np
import pytest
from tiny_checkpoints import TINY
from tiny_decoders import FAMILIES, TOKENS, check_checkpoint, check_decoder, error

import hekla
from zoo.seeded_decoder import Architecture, reference_logits, write_decoder

FORMS = FAMILIES | {
    "unquantized": {"quantized": False, "dtype": "float16", "tied": False},
    "qwen3-halves": {"head_norms": True, "head_size": 64, "dtype": "float16"},
    "gemma3-halves": FAMILIES["gemma3"] | {"kv_heads": 1, "dtype": "float16"},
    "phi-ungrouped": FAMILIES["phi"] | {"kv_heads": 4},
    "optimum-unquantized": FAMILIES["optimum"] | {"quantized": False},
    "multi-head": {"attention": "multi_head", "kv_heads": 4},
}


@pytest.mark.parametrize("form", FORMS)
def test_logits(tmp_path, form):
    check_decoder(write_decoder(Architecture(**FORMS[form]), tmp_path), 1e-2, batched=True)


@pytest.mark.parametrize("form", ["gemma3", "experts", "optimum-unquantized"])
def test_logits_at_minimum_limits(tmp_path, form):
    folder = write_decoder(Architecture(**FORMS[form]), tmp_path)
    check_decoder(folder, 2e-5, batched=True, device=hekla.Device(limits="minimum"), precision="fp32")


@pytest.mark.parametrize("form", ["llama", "gemma3"])
def test_logits_in_images(tmp_path, form):
    check_decoder(write_decoder(Architecture(**FORMS[form]), tmp_path), 1e-2, batched=True, storage="image")


@pytest.mark.parametrize("name", ["qwen3moe", "gemma3"])
def test_checkpoints(tmp_path, name):
    check_checkpoint(TINY[name], TINY[name].write_folder(tmp_path), 1e-4, precision="fp32")
    check_checkpoint(TINY[name], TINY[name].write_gguf(tmp_path / "model.gguf", formats=["Q8_0"]), 2e-2)


def test_a_session_runs_the_same_graph(tmp_path):
    folder = write_decoder(Architecture(), tmp_path)
    session = hekla.Session(folder / "model.onnx")
    for declared in session.inputs[2:]:
        session.bind(declared.name.replace("past_key_values", "present"), declared.name, np.zeros((1, 2, 0, 32)))
    steps = [{"input_ids": [TOKENS[first:end]], "attention_mask": [[1] * end]} for first, end in [(0, 25), (25, 26)]]
    logits = np.concatenate([session.run(inputs)["logits"][0] for inputs in steps])
    assert error(logits, reference_logits(folder / "model.onnx", TOKENS)) < 2e-5
