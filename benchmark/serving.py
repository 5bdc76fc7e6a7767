"""The tokens a second of `hekla serve` with many clients, beside its generator alone and beside `llama-server`."""

import argparse
import asyncio
import contextlib
import json
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import httpx
import numpy as np

from benchmark.options import positive
from benchmark.tables import table, verdict_table
from benchmark.targets import figure, speed_at_least
from zoo.options import existing_file

CLIENTS = 16
PROMPT_TOKENS = 32
SHARE_OF_GENERATOR = 0.85
# Every vocabulary has these, and as whole characters: llama-server fails on an answer that begins within one.
PROMPT_RANGE = (40, 90)
# The first is not timed: it makes the plans.
ROUNDS = 2
START_SECONDS = 600


def prompts(seed: int) -> list[list[int]]:
    """New ones in each round, so that no prefix is reused."""
    return [[*map(int, row)] for row in np.random.default_rng(seed).integers(*PROMPT_RANGE, (CLIENTS, PROMPT_TOKENS))]


def generator_rate(model: Path, tokens: int) -> float:
    import hekla

    generator = hekla.Generator(model, batch_sequences=CLIENTS)
    for seed in range(ROUNDS):
        start, made = time.perf_counter(), 0
        for prompt in prompts(seed):
            generator.start(generator.add_sequence(), prompt, max_tokens=tokens, stops_at_end_tokens=False)
        while generator.is_running():
            made += len(generator.step())
    return made / (time.perf_counter() - start)


async def streamed_tokens(client: httpx.AsyncClient, prompt: list[int], tokens: int) -> int:
    asked = {"prompt": prompt, "max_tokens": tokens, "temperature": 0, "ignore_eos": True}
    asked |= {"stream": True, "stream_options": {"include_usage": True}}
    async with client.stream("POST", "completions", json=asked) as response:
        response.raise_for_status()
        events = [line async for line in response.aiter_lines() if line.startswith("data: {")]
    last = json.loads(events[-1].removeprefix("data: "))
    if "usage" not in last:
        raise RuntimeError(f"an answer ended with {last}")
    return int(last["usage"]["completion_tokens"])


async def clients_rate(port: int, server: subprocess.Popen[bytes], tokens: int) -> float:
    async with httpx.AsyncClient(
        base_url=f"http://127.0.0.1:{port}/v1/", timeout=START_SECONDS, trust_env=False
    ) as client:
        deadline = time.monotonic() + START_SECONDS
        while True:
            if server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError("the server did not start")
            with contextlib.suppress(httpx.TransportError):
                if (await client.get("models")).is_success:
                    break
            await asyncio.sleep(0.2)
        for seed in range(ROUNDS):
            start = time.perf_counter()
            counts = await asyncio.gather(*(streamed_tokens(client, prompt, tokens) for prompt in prompts(seed)))
        return sum(counts) / (time.perf_counter() - start)


def server_rate(command: Sequence[str | Path], tokens: int) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            return asyncio.run(clients_rate(port, server, tokens))
        finally:
            server.kill()


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmark.serving", description=__doc__)
    parser.add_argument("model", type=existing_file, metavar="MODEL.gguf")
    parser.add_argument("--llama-server", type=existing_file, metavar="PATH", help="also time this program")
    parser.add_argument("--tokens", type=positive, default=256, metavar="N", help="of each answer")
    arguments = parser.parse_args()
    model, tokens = arguments.model, arguments.tokens
    servers = {"`hekla serve`": [sys.executable, "-m", "hekla", "serve", model, "--batch", str(CLIENTS)]}
    if arguments.llama_server:
        context = str(2 * CLIENTS * (PROMPT_TOKENS + tokens))
        options = ["-np", str(CLIENTS), "-c", context, "-ngl", "999", "-fa", "on", "--log-disable"]
        servers["`llama-server`"] = [arguments.llama_server, "-m", model, *options]
    try:
        rates = {name: server_rate(command, tokens) for name, command in servers.items()}
        own = rates["Hekla's generator alone"] = generator_rate(model, tokens)
    except (RuntimeError, OSError, httpx.HTTPError) as error:
        sys.exit(f"benchmark: {error}")
    subject = f"`hekla serve` with {CLIENTS} clients: rate over its generator's"
    verdict = speed_at_least(subject, SHARE_OF_GENERATOR, rates["`hekla serve`"] / own, {})
    print(table(["Engine", "Tokens a second"], [[name, figure(rate)] for name, rate in rates.items()]))
    print(verdict_table([verdict]))
    return 0 if verdict.met or verdict.allowed else 1


if __name__ == "__main__":
    sys.exit(main())
