"""Sequences that start, stop, join and leave, and what they cost."""

import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from tiny_decoders import FAMILIES

import hekla

DRAWN = {"temperature": 0.9, "top_k": 40, "seed": 7, "stops_at_end_tokens": False}


def prompt(length, seed=0):
    return np.random.default_rng([length, seed]).integers(3, 320, length).tolist()


@pytest.fixture
def generator(decoder, device):
    return hekla.Generator(decoder(), device=device(), precision="fp32", chunk_tokens=16)


def test_a_seed_repeats_its_tokens(generator):
    def tokens(seed):
        return list(generator.generate([1, 5], max_tokens=12, **DRAWN | {"seed": seed}))

    assert tokens(1) == tokens(1) != tokens(2)
    assert tokens(None) != tokens(None)


def test_sequences_that_join_and_leave_get_the_tokens_that_they_get_alone(generator):
    # The second outgrows its rows in the pool between the others.
    jobs = [(prompt(3), 9), (prompt(120), 150), (prompt(1), 30), (prompt(33), 160), (prompt(8), 4)]
    alone = [list(generator.generate(tokens, max_tokens=count, **DRAWN)) for tokens, count in jobs]
    waiting, made = list(jobs), {}
    while waiting or generator.is_running():
        if waiting:
            tokens, count = waiting.pop(0)
            made[sequence := generator.add_sequence()] = []
            generator.start(sequence, tokens, max_tokens=count, **DRAWN)
        for token in generator.step():
            made[token.sequence].append(token.token)
            if token.finish:
                assert token.finish == "max_tokens"
                generator.remove_sequence(token.sequence)
    assert list(made.values()) == alone


def test_only_what_follows_a_common_prefix_is_computed(generator, decoder, device):
    first = prompt(30)
    answer = list(generator.generate(first, max_tokens=6, **DRAWN))
    second = first + answer[:3] + prompt(5)
    before = generator.statistics().computed_tokens
    continued = list(generator.generate(second, max_tokens=4, **DRAWN))
    assert generator.statistics().computed_tokens - before == 5 + 3
    fresh = hekla.Generator(decoder(), device=device(), precision="fp32", chunk_tokens=16)
    assert continued == list(fresh.generate(second, max_tokens=4, **DRAWN))


@pytest.mark.parametrize("family", ["llama", "qwen3", "gemma3"])
def test_a_decoded_token_is_one_submit_of_six_dispatches_a_layer_and_no_plan(decoder, device, family):
    """A long cache takes a seventh, which joins the splits of its keys."""

    def statistics(layers):
        generator = hekla.Generator(decoder(**FAMILIES[family], layers=layers), device=device())
        return [generator.statistics() for _ in generator.generate([1, 5, 9], max_tokens=40, **DRAWN)]

    shallow, deep = statistics(2), statistics(3)
    assert deep[-1].dispatches - shallow[-1].dispatches <= 6
    assert {(step.submits, step.plans) for step in deep[1:]} == {(1, 2)}


@pytest.mark.parametrize("family", ["llama", "qwen3"])
def test_all_plans_share_one_copy_of_the_weights(decoder, device, family):
    folder = decoder(**FAMILIES[family])
    generator = hekla.Generator(folder, device=device())
    for length in (3, 40):
        list(generator.generate(prompt(length), max_tokens=2, **DRAWN))
    assert generator.statistics().weight_bytes <= 1.05 * (folder / "model.onnx.data").stat().st_size


def test_rotary_angles_follow_the_tokens(decoder, device):
    generators = [hekla.Generator(decoder(context=context), device=device()) for context in (1024, 65536)]
    for generator in generators:
        list(generator.generate([1], max_tokens=1))
    assert generators[0].statistics().weight_bytes == generators[1].statistics().weight_bytes


def test_cache_memory_follows_the_tokens(generator):
    row = 2 * 2 * 2 * 32 * 4
    assert generator.statistics().cache_bytes == 0
    sequences = [generator.add_sequence() for _ in range(4)]
    for sequence, length in zip(sequences, (5, 900, 900, 5), strict=True):
        generator.start(sequence, prompt(length, sequence))
    assert 1810 * row <= generator.statistics().cache_bytes <= 2 * 1810 * row
    for sequence in sequences[1:]:
        generator.remove_sequence(sequence)
    assert generator.statistics().cache_bytes <= 512 * row
    generator.remove_sequence(sequences[0])
    assert generator.statistics().cache_bytes == 0


def test_why_a_generation_ends(generator, decoder, device):
    tokens = list(generator.generate([1, 5], max_tokens=6, **DRAWN))
    assert (generator.end_tokens, generator.context_length) == ([2], 1024)
    options = {"device": device(), "precision": "fp32", "end_tokens": [tokens[3]], "context_length": 7}
    limited = hekla.Generator(decoder(), **options)
    sequence = limited.add_sequence()
    for stops, finishes in ((True, [None] * 3 + ["end_token"]), (False, [None] * 4 + ["context_length"])):
        limited.start(sequence, [1, 5], **DRAWN | {"stops_at_end_tokens": stops})
        assert [limited.step()[0].finish for _ in finishes] == finishes
        assert not limited.is_running()


def test_leaving_the_loop_ends_a_generation(generator):
    for _ in generator.generate([1, 5], **DRAWN):
        assert generator.is_running()
        break
    assert not generator.is_running()


def test_a_cancelled_step_can_be_taken_again(generator, decoder, device):
    cancellations = [1]

    def progress(*_):
        if cancellations and cancellations.pop():
            cancelled.cancel()

    cancelled = hekla.Generator(decoder(), device=device(), precision="fp32", progress=progress)
    cancelled.start(cancelled.add_sequence(), [1, 5], **DRAWN)
    with pytest.raises(hekla.CancelledError):
        cancelled.step()
    assert cancelled.step()[0].token == next(generator.generate([1, 5], **DRAWN))


@pytest.mark.parametrize(
    ("tokens", "options", "message"),
    [
        ([], {}, "at least one token"),
        ([1] * 1025, {}, "the prompt has 1025 tokens, and the context holds 1024"),
        ([1, 320], {}, "the token 320 is outside the vocabulary of 320"),
        ([-1], {}, "the token -1 is outside"),
        ([2**40], {}, "outside the vocabulary"),
        ([1], {"temperature": float("nan")}, "temperature must be at least 0, not nan"),
        ([1], {"top_p": 1.5}, "top_p must be from 0 to 1, not 1.5"),
        ([1], {"max_tokens": 0}, "max_tokens must be at least 1"),
        ([1], {"repetition_penalty": 1e-38}, "repetition_penalty must be from 1e-6 to 1e6"),
    ],
)
def test_bad_requests(generator, tokens, options, message):
    with pytest.raises(hekla.Error, match=message):
        generator.generate(tokens, **options)


def test_the_command(command, decoder, device):
    wanted = list(hekla.Generator(decoder(), device=device()).generate([1, 5, 42], max_tokens=5, **DRAWN))
    options = ["--tokens", "1,5,42", "--max-tokens", "5", "--temperature", "0.9", "--top-k", "40", "--seed", "7"]
    assert command.succeed("generate", decoder(), *options).stdout == ",".join(map(str, wanted)) + "\n"
    report = json.loads(command.succeed("generate", decoder() / "model.onnx", *options, "--json", "--profile").stdout)
    assert (report["tokens"], report["finish"]) == (wanted, "max_tokens")
    assert report["first_token_seconds"] > 0
    assert report["tokens_per_second"] > 0
    assert sum(row["count"] for row in report["profile"]) == report["dispatches"]


def test_the_example(decoder, device):
    script = Path(__file__).parents[2] / "examples/python/generate_tokens.py"
    lines = subprocess.run(
        [sys.executable, script, decoder()], capture_output=True, text=True, check=True
    ).stdout.splitlines()
    assert list(map(int, lines[:8])) == list(
        hekla.Generator(decoder(), device=device()).generate([1, 5, 42], max_tokens=8)
    )
    assert len(lines) == 16


def test_what_the_command_refuses(command, decoder):
    def refusal(model, *options):
        return command.refuse("generate", model, "--tokens", "1,2,3", *options)

    assert "the prompt has 3 tokens, and the context holds 2" in refusal(decoder(), "--context", "2")
    assert "2000 tokens is more than the model's 1024" in refusal(decoder(), "--context", "2000")
    assert "needs a Vulkan device" in refusal(decoder(), "--device", "reference")
    assert "has no genai_config.json" in refusal(".")
    assert "is no decoder" in refusal(command.save("g (float[1] x) => (float[1] y) { y = Relu(x) }"))
    (command.folder / "genai_config.json").write_text('{"model": {"decoder": {"filename": "../model.onnx"}}}')
    assert "outside its folder" in refusal(".")
    (command.folder / "genai_config.json").write_text('{"model": {"eos_token_id": "two"}}')
    assert 'cannot read "./genai_config.json"' in refusal(".")


def test_a_model_past_the_devices_memory(tmp_path, decoder, device):
    model = onnx.load(decoder() / "model.onnx")
    each = 2**30
    with (tmp_path / "sparse").open("wb") as file:
        file.truncate(each)
    for index in range(device().info.memory_bytes // each + 1):
        weight = model.graph.initializer.add(name=f"large_{index}", data_type=onnx.TensorProto.UINT8, dims=[each])
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value="sparse")
    (tmp_path / "model.onnx").write_bytes(model.SerializeToString())
    with pytest.raises(hekla.OutOfMemoryError) as raised:
        hekla.Generator(tmp_path, device=device())
    needed, held = map(int, re.findall(r"(\d+) MiB", str(raised.value)))
    assert needed > held == device().info.memory_bytes >> 20
