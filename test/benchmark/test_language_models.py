"""The verdicts on generation and its chart, from figures that are given, and the seeded files."""

import json
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from benchmark.language_models import MODELS, main
from benchmark.language_targets import verdicts
from benchmark.seeded_gguf import gguf_logits, write_gguf

OWN = {"decode": 400, "decode_deep": 290, "prompt": 10000, "decode_together": 3300, "dispatches": 227, "submits": 1}
OWN |= {"late_plans": 0, "weight_bytes": 11 << 29, "first_token_seconds": 3, "resident_bytes": 13 << 29}
VULKAN = {"decode": 250, "decode_deep": 200, "prompt": 10000}
RECORD = {"model": "8b", "form": "Q4_0", "layers": 32, "file_bytes": 10 << 29, "hekla": OWN | {"device": "a GPU"}}
RECORD |= {"peers": {"Vulkan": VULKAN, "CUDA": VULKAN | {"decode": 999}}}


def test_each_target_is_judged_against_the_vulkan_peer_alone():
    judged = list(verdicts("8b", RECORD | {"serving": {"hekla serve": 70, "generator": 100}}))
    assert {verdict.subject: verdict.allowed for verdict in judged if verdict.met is False} == {
        "8b, 128 tokens after a long prompt: over llama.cpp Vulkan": True,
        "8b, a prompt of 512: over llama.cpp Vulkan": False,
        "8b, weights on the device: over the file": False,
        "8b, GiB of host memory beyond the file": False,
        "8b, `hekla serve` with 16 clients: over its generator": False,
    }
    assert [verdict.subject for verdict in judged if verdict.met is None] == [
        "8b, 128 tokens without tensor cores: over llama.cpp Vulkan"
    ]
    assert len(judged) == 12


def test_earlier_results_are_judged_and_drawn(tmp_path, capsys):
    (tmp_path / "run.json").write_text(json.dumps({"8b Q4_K_M": RECORD | {"form": "Q4_K_M"}}))
    assert main(["--read", str(tmp_path / "run.json"), "--chart", str(tmp_path / "chart.svg")]) == 0
    assert "| at least 1.35 | 1.6 | met |" in capsys.readouterr().out
    words = list(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())
    assert {"8b Q4_K_M decode", "llama.cpp CUDA", "400", "250", "999"} <= set(words)


@pytest.mark.parametrize("mixture", ["Q4_0", "Q4_K_M"])
def test_the_oracle_for_a_seeded_file_agrees_with_the_reference(command, mixture):
    tiny, tokens = replace(MODELS["tiny"], context=16, tied=False), [5, 300, 7, 7]
    file = write_gguf(tiny, command.folder / "model.gguf", mixture)
    empty = np.zeros((1, tiny.kv_heads, 0, tiny.head_size), np.float32)
    caches = {f"past_key_values.{layer}.{part}": empty for layer in range(tiny.layers) for part in ("key", "value")}
    [logits] = command.outputs(file, input_ids=[tokens], attention_mask=[[1] * 4], **caches)["logits"]
    assert 0.5 < logits.std() < 2
    np.testing.assert_allclose(gguf_logits(tiny, file, tokens), logits, atol=1e-4)
