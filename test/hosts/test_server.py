"""`hekla serve`, driven by OpenAI's own client."""

import asyncio
import contextlib
import json
import subprocess
import sys
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait

import httpx
import numpy as np
import openai
import pytest
from served_model import served
from tiny_checkpoints import TINY

import hekla
from hekla._scheduler import Job, Scheduler

CONTEXT = 1 << 17
HELLO = {"model": "tiny", "messages": [{"role": "user", "content": "Hello"}]}
# It would run for many minutes.
ENDLESS = HELLO | {"extra_body": {"ignore_eos": True}}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return TINY["llama"].write_folder(tmp_path_factory.mktemp("served") / "tiny", max_position_embeddings=CONTEXT)


@pytest.fixture(scope="module")
def client(folder):
    with served(
        folder, "--precision", "fp32", "--api-key", "secret", "--batch", "3", "--queue", "1", api_key="secret"
    ) as (client, _):
        yield client


@pytest.fixture(scope="module")
def model(folder):
    return hekla.LanguageModel(folder, precision="fp32")


def post(client, content, path="completions", **headers):
    headers = {"authorization": "Bearer secret"} | headers
    return httpx.post(f"{client.base_url}{path}", content=content, headers=headers, trust_env=False, timeout=120)


def test_models(client):
    assert [model.id for model in client.models.list()] == [client.models.retrieve("tiny").id] == ["tiny"]
    with pytest.raises(openai.NotFoundError, match="has the model 'tiny', not 'other'"):
        client.completions.create(model="other", prompt="a")
    with pytest.raises(openai.NotFoundError, match="invalid_request_error"):
        client.embeddings.create(model="tiny", input="a")


def test_chat_whole_and_streamed(client, model):
    expected = model.chat(HELLO["messages"], temperature=1.5, seed=3, max_tokens=10)
    text, options = "".join(expected), HELLO | {"temperature": 1.5, "seed": 3}
    whole = client.chat.completions.create(**options, max_completion_tokens=10, n=1, presence_penalty=0, stop=None)
    [choice] = whole.choices
    assert (choice.message.role, choice.message.content, choice.finish_reason) == ("assistant", text, "length")
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (expected.prompt_tokens, 10)

    options["messages"] = [{"role": "user", "content": [{"type": "text", "text": part} for part in ("Hel", "lo")]}]
    *chunks, last = client.chat.completions.create(
        **options, max_tokens=10, stream=True, stream_options={"include_usage": True}
    )
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == text
    assert [chunk.choices[0].finish_reason for chunk in chunks[-2:]] == [None, "length"]
    assert last.usage.total_tokens == whole.usage.total_tokens
    assert last.usage.prompt_tokens_details.cached_tokens == expected.prompt_tokens - 1


def test_completions_with_a_stop_string(client, model):
    options = {"temperature": 2, "seed": 1}
    text = "".join(model.complete("the", max_tokens=16, **options))
    stop = [letter for letter in text if letter.isascii()][1]
    for prompt in ("the", ["the"], model.vocabulary.encode("the")):
        assert client.completions.create(model="tiny", prompt=prompt, **options).choices[0].text == text
    chunks = list(client.completions.create(model="tiny", prompt="the", stop=stop, stream=True, **options))
    assert "".join(chunk.choices[0].text for chunk in chunks) == text[: text.index(stop)]
    assert chunks[-1].choices[0].finish_reason == "stop"


def test_requests_together_get_their_own_answers(client, model):
    def ask(prompt):
        return client.completions.create(model="tiny", prompt=prompt, seed=len(prompt)).choices[0].text

    prompts = ["a", "the b", "the cat", "1234567890"]
    expected = ["".join(model.complete(text, temperature=1, seed=len(text), max_tokens=16)) for text in prompts]
    assert len(set(expected)) == len(prompts)
    with ThreadPoolExecutor(len(prompts)) as pool:
        assert list(pool.map(ask, prompts)) == expected


@pytest.mark.parametrize(
    "asked",
    [
        {"n": 2},
        {"presence_penalty": 0.5},
        {"logprobs": 0},
        {"logit_bias": {"1": 5}},
        {"tools": [{"type": "function", "function": {"name": "f"}}]},
        {"response_format": {"type": "json_object"}},
        {"novelty": 1},
        {"temperature": 3},
        {"max_tokens": 0},
        {"repetition_penalty": 1e-38},
        {"stop": [""]},
        {"stream": "yes"},
        {"messages": []},
        {"messages": [{"role": "tool", "content": "a"}]},
        {"messages": [{"role": "user", "content": [{"type": "image_url", "image_url": {"url": "a"}}]}]},
    ],
)
def test_what_cannot_be_honoured_is_an_error(client, asked):
    with pytest.raises(openai.BadRequestError) as refusal:
        client.chat.completions.create(**HELLO, max_tokens=1, extra_body=asked)
    assert refusal.value.param.split(".")[0] in asked


@pytest.mark.parametrize(
    ("content", "status", "cause"),
    [
        ("{", 400, "Invalid JSON"),
        ("[" * 100000, 400, "recursion limit"),
        ('{"prompt": "\\ud800"}', 400, "Invalid JSON"),
        ('{"prompt": ""}', 400, "at least one token"),
        ('{"prompt": [100000], "stream": true}', 400, "vocabulary"),
        (json.dumps({"prompt": [5] * CONTEXT}), 400, f"the prompt has {CONTEXT} tokens"),
        (" " * (2 << 20) + " ", 413, "at most 2097152 bytes"),
        ([b" " * (1 << 20)] * 3, 413, "at most 2097152 bytes"),
    ],
    ids=range(8),
)
def test_bad_bodies(client, content, status, cause):
    response = post(client, content)
    assert response.status_code == status
    assert cause in response.json()["error"]["message"]


def test_only_this_machines_own_clients_with_the_key_are_answered(client):
    def code(**headers):
        return post(client, '{"prompt": "a", "max_tokens": 1}', **headers).json().get("error", {}).get("code")

    assert client.base_url.host == "127.0.0.1"
    assert code(host="localhost:1", origin="http://localhost:1") is None
    assert code(host="example.test") == code(host="localhost.example.test") == "invalid_host"
    assert (
        code(origin="http://example.test")
        == code(origin="null")
        == code(origin="http://localhost:1")
        == "invalid_origin"
    )
    assert code(authorization="") == code(authorization=b"Bearer s\xe9cret") == "invalid_api_key"


def test_a_full_queue_is_refused_and_dropped_requests_make_room(client):
    def ask(**options):
        return client.chat.completions.create(**ENDLESS, **options)

    def running_stream():
        """The server takes a while to notice that a client has gone."""
        while True:
            with contextlib.suppress(openai.RateLimitError):
                return ask(stream=True)

    streams = [running_stream() for _ in range(3)]
    with ThreadPoolExecutor(2) as pool:
        [refused], [waiting] = wait([pool.submit(ask, max_tokens=1) for _ in range(2)], return_when=FIRST_COMPLETED)
        with pytest.raises(openai.RateLimitError, match="limit of 4 requests"):
            refused.result()
        streams.pop().close()
        assert waiting.result().usage.completion_tokens == 1
    with pytest.raises(openai.APITimeoutError):
        ask(timeout=0.5)
    for stream in streams:
        stream.close()
    for stream in [running_stream() for _ in range(3)]:
        stream.close()


def test_jobs_share_steps_and_a_dropped_one_is_freed(model, monkeypatch):
    generator, sizes, removed = model.generator, [], []
    step, remove = generator.step, generator.remove_sequence

    def counted_step():
        made = step()
        sizes.append(len({token.sequence for token in made}))
        return made

    monkeypatch.setattr(generator, "step", counted_step)
    monkeypatch.setattr(generator, "remove_sequence", lambda sequence: removed.append(sequence) or remove(sequence))

    async def run():
        scheduler = Scheduler(generator, batch=3)
        limits = [{"stops_at_end_tokens": False, "max_tokens": count} for count in (None, 10, 10)]
        jobs = [Job([5, 6], options, model.text_stream((), (), options)) for options in limits]
        for job in jobs:
            scheduler.submit(job)
        task = asyncio.create_task(scheduler.run())
        [_ async for _ in jobs[1].pieces()]
        scheduler.drop(jobs[0])
        while not removed:
            await asyncio.sleep(0.01)
        [_ async for _ in jobs[2].pieces()]
        task.cancel()

    asyncio.run(run())
    assert max(sizes) == 3
    assert len(removed) == 1
    assert not generator.is_running()


def test_a_job_whose_logits_are_no_numbers_ends_no_other(tmp_path):
    tensors = TINY["llama3"].gguf_tensors()
    tensors["token_embd.weight"][7] = np.nan
    model = hekla.LanguageModel(TINY["llama3"].write_gguf(tmp_path / "model.gguf", tensors), precision="fp32")
    options = {"stops_at_end_tokens": False, "max_tokens": 6}
    alone = "".join(model.complete("a", **options))

    async def run():
        scheduler = Scheduler(model.generator, batch=2)
        prompts = model.vocabulary.encode("a"), [7]
        good, bad = (Job(prompt, options, model.text_stream((), prompt, options)) for prompt in prompts)
        scheduler.submit(good)
        scheduler.submit(bad)
        task = asyncio.create_task(scheduler.run())
        with pytest.raises(hekla.Error, match="not finite"):
            await anext(bad.pieces())
        assert "".join([piece async for piece in good.pieces()]) == alone
        assert good.stream.tokens == 6
        task.cancel()

    asyncio.run(run())


def test_a_port_that_is_taken(client, folder):
    command = [sys.executable, "-m", "hekla", "serve", folder, "--port", str(client.base_url.port)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert result.stderr.startswith(f"hekla: cannot listen on port {client.base_url.port} of 127.0.0.1")
