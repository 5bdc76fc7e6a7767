"""Decoders as onnxruntime-genai's builder and Optimum write them. Both come from PyPI, and run in the zoo's Python."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from tokenizers import Tokenizer

import hekla
from zoo.seeded_decoder import reference_logits
from zoo.store import DEFAULT_EXPORTS, make_once, run_python

HERE = Path(__file__).parent
ZOO_PYTHON = Path(sys.prefix, "zoo/bin/python")
GENAI = ("onnxruntime-genai==0.18.*", "onnxruntime==1.32.*", "onnx_ir==1.2.*")
OPTIMUM = ("optimum-onnx==0.1.*", "optimum==2.3.*", "transformers==4.57.*", "huggingface_hub<1", "tokenizers==0.22.*")
EXPORT = """import sys
from optimum.exporters.onnx import main_export
name = "HuggingFaceTB/SmolLM2-135M-Instruct"
main_export(name, sys.argv[1], task="text-generation-with-past", do_validation=False)"""
FAMILIES = ("llama", "qwen3", "gemma3", "phi2", "phi3", "phi3long", "granitemoe")


def with_packages(name, requirements):
    install = ("-m", "pip", "install", "--only-binary", ":all:", "--no-deps", "--target")
    folder = make_once(DEFAULT_EXPORTS.parent / "packages" / name, lambda to: run_python(*install, to, *requirements))
    return os.environ | {"PYTHONPATH": str(folder)}


def exported(name):
    def export(folder):
        if not ZOO_PYTHON.exists():
            pytest.skip("the exporters need PyTorch; run `./dev zoo` once")
        if name == "smollm-optimum":
            subprocess.run([ZOO_PYTHON, "-c", EXPORT, folder], env=with_packages("optimum", OPTIMUM), check=True)
        else:
            command = [ZOO_PYTHON, HERE / "build_decoder.py", name, folder]
            subprocess.run(command, env=with_packages("genai", GENAI), check=True)

    return make_once(DEFAULT_EXPORTS.parent / "decoders" / name, export)


def text_tokens(folder, count):
    text = "".join((HERE.parents[1] / name).read_text() for name in ("CONTRIBUTING.md", "LICENSE", "docs/api.md"))
    tokens = Tokenizer.from_file(str(folder / "tokenizer.json")).encode(text).ids[:count]
    assert len(tokens) == count
    return tokens


def decoded_logits(generator, prompt, count):
    """Those of `count` greedy steps, and all tokens that they were computed from."""
    sequence = generator.add_sequence()
    generator.start(sequence, prompt, max_tokens=count, stops_at_end_tokens=False, returns_logits=True)
    logits = []
    while generator.is_running():
        logits += [token.logits for token in generator.step()]
    return np.stack(logits), generator.tokens(sequence)[:-1]


def relative_error(got, wanted):
    return np.linalg.norm(got - wanted) / np.linalg.norm(wanted)


def perplexity(logits, tokens):
    losses = [np.logaddexp.reduce(np.float64(row)) - row[token] for row, token in zip(logits, tokens[1:], strict=False)]
    return np.exp(np.mean(losses))


@pytest.mark.parametrize("precision", ["int4", "fp16"])
@pytest.mark.parametrize("family", FAMILIES)
def test_tiny_decoders_from_the_builder(family, precision):
    folder = exported(f"{family}-{precision}")
    logits, tokens = decoded_logits(hekla.Generator(folder, chunk_tokens=12), range(10, 30), 3)
    # Halves are built for CUDA, with inputs that the CPU's kernels lack.
    oracle = exported(f"{family}-fp32") if precision == "fp16" else folder
    assert relative_error(logits, reference_logits(oracle / "model.onnx", tokens)[-3:]) < 1e-2


@pytest.mark.parametrize("name", ["smollm-int4", "smollm-optimum"])
def test_trained_decoders(name):
    folder = exported(name)
    logits, tokens = decoded_logits(hekla.Generator(folder), text_tokens(folder, 24), 6)
    assert relative_error(logits, reference_logits(folder / "model.onnx", tokens)[-6:]) < 1e-2


def test_decoders_keep_their_perplexity_and_their_logits_at_position_4000():
    folder = exported("smollm-int4")
    tokens = text_tokens(folder, 4032)
    wanted, logits = reference_logits(folder / "model.onnx", tokens), hekla.Generator(folder).logits(tokens)
    own, theirs, late = (
        perplexity(logits, tokens),
        perplexity(wanted, tokens),
        relative_error(logits[4000:], wanted[4000:]),
    )
    print(f"perplexity {own:.4f}, and in ONNX Runtime {theirs:.4f}; the error from position 4000 on is {late:.1e}")
    assert own == pytest.approx(theirs, rel=0.01)
    assert late < 1e-2


@pytest.mark.parametrize("name", ["llama-int4", "gemma3-int4", "granitemoe-int4"])
def test_decoders_run_in_onnxruntime_genai_with_no_node_left_to_the_cpu(name):
    folder = exported(name)
    command = [sys.executable, HERE / "run_in_genai.py", hekla.onnxruntime.get_library_path(), folder]
    variables = with_packages("genai", GENAI) | {"HEKLA_SOFTWARE_DEVICES": "1"}
    tokens = json.loads(subprocess.run(command, env=variables, stdout=subprocess.PIPE, check=True).stdout)
    assert len(tokens) == 12
    assert tokens[3:] == reference_logits(folder / "model.onnx", tokens)[2:-1].argmax(1).tolist()
