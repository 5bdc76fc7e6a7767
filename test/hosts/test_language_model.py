"""`hekla.LanguageModel` and `hekla chat`, with a tiny seeded model."""

import functools
import os
import pty
import re
import select
import signal
import subprocess
import sys
from dataclasses import replace

import ml_dtypes
import pytest
from tiny_checkpoints import CONTEXT, HEAD, TINY
from tiny_decoders import check_checkpoint

import hekla

LLAMA = TINY["llama"]
HELLO = [{"role": "user", "content": "Hello"}]
# In one precision, these tests and the server's share their pipelines.
CHAT = [sys.executable, "-m", "hekla", "chat", "--precision", "fp32"]


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    return LLAMA.write_gguf(tmp_path_factory.mktemp("model") / "tiny.gguf")


@pytest.fixture(scope="module")
def model(file):
    return hekla.LanguageModel(file, precision="fp32")


def test_a_generator_gives_the_graphs_logits(tmp_path):
    generator = check_checkpoint(TINY["phi3"], TINY["phi3"].write_folder(tmp_path), 1e-4, precision="fp32")
    assert (generator.end_tokens, generator.context_length) == ([0, 2], CONTEXT)


def test_a_tied_table_in_bfloat16_takes_no_more_than_in_its_file(tmp_path):
    folder = replace(LLAMA, layers=1).write_folder(tmp_path, ml_dtypes.bfloat16)
    generator = hekla.Generator(folder)
    list(generator.generate([1], max_tokens=1))
    angles = 256 * HEAD * 4
    assert generator.statistics().weight_bytes - angles <= 1.05 * (folder / "model.safetensors").stat().st_size


def test_an_answer_is_its_tokens_and_the_next_turn_reuses_them(model):
    # The file names only the first of these; the other is known by its text.
    assert model.generator.end_tokens == [0, 2]
    prompt = model.vocabulary.encode_chat(HELLO)
    expected = model.vocabulary.decode(model.generator.generate(prompt, max_tokens=12)).rstrip("\ufffd")
    answer = model.chat(HELLO, max_tokens=12)
    assert "".join(answer) == expected != ""
    assert (answer.prompt_tokens, answer.tokens, answer.finish) == (len(prompt), 12, "length")

    before = model.generator.statistics().computed_tokens
    answer = model.chat([*HELLO, {"role": "assistant", "content": "Hi"}, *HELLO], max_tokens=1)
    list(answer)
    assert model.generator.statistics().computed_tokens - before <= answer.prompt_tokens - len(prompt) + 1


def test_a_stop_string_ends_the_generation(model):
    options = {"max_tokens": 20, "temperature": 2, "seed": 1}
    whole = "".join(model.complete("the", **options))
    stop = re.findall(r"[ -~]", whole)[1]
    answer = model.complete("the", stop=stop, **options)
    assert ("".join(answer), answer.finish) == (whole[: whole.index(stop)], "stop")
    assert not model.generator.is_running()


def test_chat_from_a_pipe(file):
    options = [file, "--temperature", "0", "--max-tokens", "6"]
    lines = f"Hello\n/new\nHello\n{'x' * CONTEXT}\nnever read\n"
    result = subprocess.run([*CHAT, *options], input=lines, capture_output=True, text=True, check=False)
    assert result.stdout.strip()
    assert result.stdout == 2 * result.stdout[: len(result.stdout) // 2]
    assert result.stderr.count("[6 tokens, cut at the limit; the first after") == 2
    assert re.search(f"hekla: .*{CONTEXT}; /new forgets it", result.stderr)
    assert result.returncode == 1


def test_ctrl_c_stops_an_answer_and_not_the_program(tmp_path):
    """The model has no end token, and a context that would take minutes."""
    changes = {"eos_token_id": [], "max_position_embeddings": 1 << 20}
    ours, theirs = pty.openpty()

    def read_until(pattern):
        shown = b""
        while not re.search(pattern.encode(), shown, re.DOTALL):
            assert select.select([ours], [], [], 120)[0], shown
            shown += os.read(ours, 4096)

    command = [*CHAT, LLAMA.write_folder(tmp_path, **changes), "--temperature", "2", "--top-p", "1", "--seed", "0"]
    # A shell starts a background job with the signal ignored, and its children inherit that.
    heed = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, stderr=theirs, preexec_fn=heed) as process:
        try:
            read_until("> ")
            for _ in range(2):
                os.write(ours, b"Hi\n")
                read_until("\ufffd")
                process.send_signal(signal.SIGINT)
                read_until(" tokens, stopped; the first after.*> ")
            os.write(ours, b"\x04")
            assert process.wait(60) == 0
        finally:
            process.kill()
            os.close(ours)
            os.close(theirs)


@pytest.mark.parametrize("name", ["chat", "serve"])
def test_without_the_extra_both_commands_say_what_to_install(command, name):
    assert "pip install 'hekla[text]'" in command.refuse(name, "model.gguf", "--port", "1")
    script = "import sys, hekla.__main__; sys.modules['tokenizers'] = None; hekla.__main__.main()"
    result = subprocess.run([sys.executable, "-c", script, name, "m"], capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert re.fullmatch(r"hekla: .*tokenizers.*pip install 'hekla\[text\]'\n", result.stderr)


def test_at_a_terminal_a_bad_option_is_refused_before_anything_is_typed(file):
    ours, theirs = pty.openpty()
    with os.fdopen(ours), os.fdopen(theirs) as terminal:
        command = [*CHAT, file, "--top-p", "2"]
        result = subprocess.run(command, stdin=terminal, capture_output=True, text=True, check=False, timeout=120)
    assert (result.returncode, result.stdout) == (1, "")
    assert "top_p must be from 0 to 1" in result.stderr
