"""Whole models against llama.cpp, from conda-forge unless HEKLA_LLAMA_CPP names the folder of its programs."""

import json
import os
import re
import subprocess
from dataclasses import replace
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401 (NumPy then knows bfloat16)
import numpy as np
import pytest
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from text_samples import TEXTS
from tiny_checkpoints import TINY, TRAINED, as_gguf_tensors, prompt_inputs
from tokenizers import Tokenizer

import hekla
from hekla._gguf_tokenizer import WORD_PATTERNS
from hekla._vocabulary import Vocabulary
from scripts.environments import ensure_environment

ROOT = Path(__file__).parents[2]
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
CHUNK, CHUNKS = 256, 4


@pytest.fixture(scope="module")
def llama_cpp():
    given = os.environ.get("HEKLA_LLAMA_CPP")
    folder = (
        Path(given) if given else ensure_environment("llama.cpp", Path(__file__).with_name("llama_cpp.yml")) / "bin"
    )

    def run(program, *arguments):
        # Its CPU is the oracle, even where it could use a Vulkan device.
        environment = os.environ | {"GGML_DISABLE_VULKAN": "1"}
        command = [folder / f"llama-{program}", *map(str, arguments)]
        result = subprocess.run(command, env=environment, capture_output=True, errors="replace", check=False)
        assert result.returncode == 0, result.stderr[-3000:]
        return result.stdout + result.stderr

    return run


@pytest.mark.parametrize(("name", "length"), [*((name, 60) for name in TINY), ("phi3", TRAINED + 20)])
def test_a_tiny_model_gives_the_same_logits(llama_cpp, tmp_path, name, length):
    tiny = TINY[name]
    file = tiny.write_gguf(tmp_path / "model.gguf")
    text = "".join(np.random.default_rng(0).choice(list("abcdefg 123"), length))
    # It takes LongRoPE's long factors by the size of its context, and Hekla by the length of the sequence.
    context = 2 * TRAINED if length > TRAINED else TRAINED
    exact = ["-ctk", "f32", "-ctv", "f32", "-fa", "off"]
    llama_cpp("debug", "-m", file, "-p", text, "-c", context, *exact, "--save-logits", "--logits-output-dir", tmp_path)
    tokens = np.fromfile(tmp_path / "llamacpp-model-tokens.bin", np.int32)
    expected = np.fromfile(tmp_path / "llamacpp-model.bin", np.float32)
    assert len(tokens) == length
    logits = hekla.Session(file).run(prompt_inputs(tiny.layers, tokens))["logits"]
    np.testing.assert_allclose(logits[0, -1], expected, rtol=0, atol=5e-3 if name == "gemma3" else 2e-4)


@pytest.fixture(scope="module")
def smollm(tmp_path_factory):
    """The publisher's folder, and a GGUF file of it."""
    folder = Path(snapshot_download(SMOLLM, allow_patterns=["model.safetensors", "*config.json", "tokenizer.json"]))
    config, settings, tokenizer = (
        json.loads((folder / f"{name}.json").read_bytes()) for name in ("config", "tokenizer_config", "tokenizer")
    )
    ids, controls = tokenizer["model"]["vocab"], {token["content"] for token in tokenizer["added_tokens"]}
    tokens = sorted(ids, key=ids.get)
    metadata = {
        "llama.block_count": config["num_hidden_layers"],
        "llama.context_length": config["max_position_embeddings"],
        "llama.embedding_length": config["hidden_size"],
        "llama.feed_forward_length": config["intermediate_size"],
        "llama.attention.head_count": config["num_attention_heads"],
        "llama.attention.head_count_kv": config["num_key_value_heads"],
        "llama.rope.freq_base": float(config["rope_theta"]),
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": tokens,
        "tokenizer.ggml.token_type": [gguf.TokenType.CONTROL.value if token in controls else 1 for token in tokens],
        "tokenizer.ggml.merges": tokenizer["model"]["merges"],
        "tokenizer.ggml.bos_token_id": config["bos_token_id"],
        "tokenizer.ggml.eos_token_id": config["eos_token_id"],
        "tokenizer.chat_template": settings["chat_template"],
    }
    published = {name: np.float32(x) for name, x in load_file(folder / "model.safetensors").items()}
    tensors = as_gguf_tensors("llama", published, config["hidden_size"] // config["num_attention_heads"])
    file = tmp_path_factory.mktemp("smollm") / "F32.gguf"
    return folder, replace(TINY["llama"], layers=0).write_gguf(file, tensors, metadata=metadata)


def as_sentencepiece(tokenizer):
    """A vocabulary of that kind, with the words of a byte-level one."""
    words = (tokenizer.decode([token]).replace(" ", "▁") for token in range(tokenizer.get_vocab_size()))
    pieces = list(dict.fromkeys(word for word in words if word and word.isprintable() and "\ufffd" not in word))
    return {
        "model": "llama",
        "tokens": ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), *pieces],
        "token_type": [2, 3, 3, *[6] * 256, *[1] * len(pieces)],
        "scores": [0.0] * 259 + [-float(rank) for rank in range(len(pieces))],
    }


@pytest.mark.parametrize("kind", [*WORD_PATTERNS, "sentencepiece"])
def test_each_kind_of_tokenizer_gives_the_same_tokens(llama_cpp, smollm, tmp_path, kind):
    folder, whole = smollm
    metadata = {key: x for key, x in json.loads(hekla._native.gguf_metadata(whole)).items() if "tokenizer" in key}
    changes = {"pre": kind}
    if kind == "sentencepiece":
        changes = as_sentencepiece(Tokenizer.from_file(str(folder / "tokenizer.json")))
    metadata |= {f"tokenizer.ggml.{key}": value for key, value in changes.items()}
    file, text = TINY["llama"].write_gguf(tmp_path / "model.gguf", metadata=metadata), "".join(TEXTS)
    (tmp_path / "text").write_bytes(text.encode())
    report = llama_cpp("tokenize", "-m", file, "-f", tmp_path / "text", "--ids", "--no-escape", "--log-disable")
    assert Vocabulary.of_model(file).encode(text) == json.loads(report.splitlines()[0])


@pytest.mark.parametrize("quantization", ["Q8_0", "Q4_K_M"])
def test_smollms_perplexity(llama_cpp, smollm, quantization):
    folder, whole = smollm
    file = whole.with_name(f"{quantization}.gguf")
    llama_cpp("quantize", whole, file, quantization)
    text, text_file = " ".join((ROOT / "LICENSE").read_text().split()), whole.with_name("text.txt")
    text_file.write_text(text)
    report = llama_cpp("perplexity", "-m", file, "-f", text_file, "-c", CHUNK, "-b", CHUNK, "--chunks", CHUNKS)
    expected = float(re.search(r"Final estimate: PPL = ([\d.]+)", report)[1])

    model = hekla.LanguageModel(file)
    tokens = model.vocabulary.encode(text)
    assert tokens == Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids
    losses = []
    # As llama.cpp does, it scores the second half of each chunk.
    for chunk in np.reshape(tokens[: CHUNK * CHUNKS], (CHUNKS, CHUNK)):
        logits = np.float64(model.generator.logits(chunk)[CHUNK // 2 : -1])
        chosen = logits[np.arange(len(logits)), chunk[CHUNK // 2 + 1 :]]
        losses.append(np.logaddexp.reduce(logits, axis=1) - chosen)
    perplexity = np.exp(np.mean(losses))
    print(f"{quantization}: {perplexity:.4f}, and llama.cpp {expected}")
    assert perplexity == pytest.approx(expected, rel=0.01)
