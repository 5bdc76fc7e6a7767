"""GGUF files and publishers' folders. The soak compares these same models with llama.cpp."""

import json
import struct
from dataclasses import replace

import gguf
import ml_dtypes
import numpy as np
import pytest
from safetensors.numpy import save_file
from tiny_checkpoints import TINY, TOKENS, TRAINED, WIDTH, prompt_inputs

LLAMA = TINY["llama"]


def logits(command, model, tiny=LLAMA, length=20):
    tokens = np.random.default_rng(0).integers(len(TOKENS), size=length)
    return command.outputs(model, **prompt_inputs(tiny.layers, tokens))["logits"]


@pytest.mark.parametrize(("name", "length"), [*((name, 20) for name in TINY), ("phi3", TRAINED + 1)])
def test_a_folder_and_its_conversion_agree(command, name, length):
    tiny = TINY[name]
    forms = tiny.write_folder(command.folder / "folder"), tiny.write_gguf(command.folder / "model.gguf")
    published, converted = (logits(command, form, tiny, length) for form in forms)
    assert published.std() > 0.5
    np.testing.assert_allclose(converted, published, rtol=0, atol=2e-4)


@pytest.mark.parametrize("name", ["phi3", "qwen3moe"])
def test_mixed_formats_are_as_their_values_also_after_converting(command, name):
    tiny = TINY[name]
    mixed = tiny.write_gguf(
        command.folder / "mixed.gguf", formats=["Q4_0", "F16", "Q5_1", "BF16", "Q8_0", "Q5_0", "Q4_1"]
    )
    values = {
        tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in gguf.GGUFReader(mixed).tensors
    }
    expected = logits(command, tiny.write_gguf(command.folder / "floats.gguf", values), tiny)
    command.succeed("convert", mixed, "-o", "mixed.hekla")
    for model in (mixed, "mixed.hekla"):
        np.testing.assert_allclose(logits(command, model, tiny), expected, rtol=0, atol=1e-5)


def test_any_part_of_a_split_file_gives_the_whole(command):
    expected = logits(command, LLAMA.write_gguf(command.folder / "whole.gguf"))
    LLAMA.write_gguf(command.folder / "m.gguf", split_max_tensors=8)
    for part in ("m-00001-of-00003.gguf", "m-00003-of-00003.gguf"):
        np.testing.assert_array_equal(logits(command, part), expected)
    (command.folder / "m-00002-of-00003.gguf").rename(command.folder / "other.gguf")
    assert 'its part "m-00002-of-00003.gguf"' in command.refuse("check", "m-00001-of-00003.gguf")
    assert "its name must end in -00002-of-00003.gguf" in command.refuse("check", "other.gguf")


def shard(folder, tensors):
    (folder / "model.safetensors").unlink()
    places = {name: f"{index % 2}.safetensors" for index, name in enumerate(tensors)}
    for file in set(places.values()):
        save_file({name: tensors[name] for name in tensors if places[name] == file}, folder / file)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": places}))
    return folder


def test_shards_in_bfloat16(command):
    rounded = {name: x.astype(ml_dtypes.bfloat16) for name, x in LLAMA.tensors().items()}
    narrow = shard(LLAMA.write_folder(command.folder / "narrow"), rounded)
    wide = shard(LLAMA.write_folder(command.folder / "wide"), {name: np.float32(x) for name, x in rounded.items()})
    np.testing.assert_array_equal(logits(command, narrow), logits(command, wide))
    (wide / "model.safetensors.index.json").write_text('{"weight_map": {"a": "../narrow/0.safetensors"}}')
    assert "outside the model's folder" in command.refuse("check", wide)


def test_gemmas_decoder_beside_an_encoder_of_images(command):
    gemma = TINY["gemma3"]
    folder = gemma.write_folder(command.folder / "gemma")
    expected = logits(command, folder, gemma)
    tensors = {f"language_model.{name}": x for name, x in gemma.tensors().items()}
    shard(folder, tensors | {"vision_tower.patches": np.zeros(3, np.float32)})
    text = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({"model_type": "gemma3", "text_config": text}))
    np.testing.assert_array_equal(logits(command, folder, gemma), expected)


def test_all_that_a_gguf_file_is_refused_for_comes_in_one_message(command):
    odd = {
        "blk.0.attn_q.weight": (np.zeros((WIDTH, 66), np.uint8), gguf.GGMLQuantizationType.IQ2_XXS),
        "blk.1.attn_sinks.weight": np.zeros(4, np.float32),
    }
    settings = {"llama.rope.scaling.type": "cubic", "llama.residual_scale": 0.5}
    message = command.refuse("check", LLAMA.write_gguf(command.folder / "a.gguf", odd, metadata=settings))
    for name in ["IQ2_XXS", "blk.0.attn_q.weight", "blk.1.attn_sinks.weight", '"cubic"', "llama.residual_scale"]:
        assert name in message
    message = command.refuse("check", replace(LLAMA, architecture="mamba").write_gguf(command.folder / "b.gguf", odd))
    assert 'the architecture "mamba"' in message
    assert "IQ2_XXS" in message


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"model_type": "gpt2"}, 'the architecture "gpt2"'),
        ({"quantization_config": {"quant_method": "awq"}}, 'the quantization "awq"'),
        ({"hidden_act": "relu"}, 'the activation "relu"'),
        ({"rope_scaling": {"type": "dynamic"}}, '"dynamic"'),
        ({"rope_scaling": {"type": "yarn", "factor": 2, "mscale": 0.7}}, '"mscale"'),
        ({"tie_word_embeddings": False}, '"lm_head.weight" is missing'),
        ({"num_hidden_layers": 1}, "has no use for it"),
        ({"num_key_value_heads": 3}, "4 heads cannot share 3"),
        ({"intermediate_size": 64}, "has the shape [96, 64], but the model's sizes give [64, 64]"),
        ({"hidden_size": "64"}, '"hidden_size" must be one whole number'),
        ({"max_position_embeddings": 1 << 24}, "rotary angles, and the limit is"),
    ],
)
def test_a_folder_is_refused_by_name(command, changes, cause):
    assert cause in command.refuse("check", LLAMA.write_folder(command.folder / "folder", **changes))


def header(tensors=0, values=0, version=3):
    return b"GGUF" + struct.pack("<IQQ", version, tensors, values)


KEY = struct.pack("<Q", 1) + b"k"
DAMAGED_GGUF = {
    "is not GGUF": b"nothing of the kind",
    "GGUF version 1": header(version=1),
    "promises 1099511627776 tensors": header(tensors=1 << 40),
    "promises a string of": header(values=1) + struct.pack("<Q", 1 << 42),
    "promises over 4194304 values": header(values=1) + KEY + struct.pack("<IIQ", 9, 0, 1 << 42),
    "nested more than 8 deep": header(values=1) + KEY + struct.pack("<I", 9) + struct.pack("<IQ", 9, 1) * 10000,
    "unknown type 77": header(values=1) + KEY + struct.pack("<I", 77),
    "within its header": header(values=2) + KEY + struct.pack("<IB", 0, 0),
    "has more than 2147483647 elements": header(tensors=1) + KEY + struct.pack("<IQQIQ", 2, 1 << 20, 1 << 20, 0, 0),
    "the tensor takes 16 from offset": header(tensors=1) + KEY + struct.pack("<IQIQ", 1, 4, 0, 2**64 - 8),
    "not rows of whole Q4_K blocks": header(tensors=1) + KEY + struct.pack("<IQIQ", 1, 32, 12, 0),
}


@pytest.mark.parametrize("cause", DAMAGED_GGUF)
def test_a_damaged_gguf_file(command, cause):
    (command.folder / "model.gguf").write_bytes(DAMAGED_GGUF[cause])
    assert cause in command.refuse("inspect", "model.gguf")


def with_header(text, data=b""):
    return struct.pack("<Q", len(text)) + text.encode() + data


DAMAGED_SAFETENSORS = {
    "promises a header of 4398046511104 bytes": struct.pack("<Q", 1 << 42),
    "its JSON is damaged": with_header("[" * 100000),
    "takes 8 bytes, but has 4": with_header('{"a": {"dtype": "F32", "shape": [2], "data_offsets": [0, 4]}}', bytes(8)),
    "cut short": with_header('{"a": {"dtype": "F32", "shape": [2], "data_offsets": [0, 8]}}', bytes(7)),
    "shape cannot hold -2": with_header('{"a": {"dtype": "F32", "shape": [-2], "data_offsets": [0, 8]}}'),
    "lacks the format F8_E4M3": with_header('{"a": {"dtype": "F8_E4M3", "shape": [1], "data_offsets": [0, 1]}}', b"a"),
}


@pytest.mark.parametrize("cause", DAMAGED_SAFETENSORS)
def test_a_damaged_safetensors_file(command, cause):
    folder = LLAMA.write_folder(command.folder / "folder")
    (folder / "model.safetensors").write_bytes(DAMAGED_SAFETENSORS[cause])
    assert cause in command.refuse("inspect", folder)
