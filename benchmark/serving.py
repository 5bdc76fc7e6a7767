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
from typing import TYPE_CHECKING

import httpx
import numpy as np

from benchmark.language_targets import CLIENTS, serving_verdict
from benchmark.options import positive
from benchmark.tables import table, verdict_table
from benchmark.targets import figure
from benchmark.worker import MeasurementError
from benchmark.workloads import Record
from zoo.options import existing_file

if TYPE_CHECKING:
    import hekla

PROMPT_TOKENS = 32
ANSWER_TOKENS = 256
# Every vocabulary has these, and as whole characters: llama-server fails on an answer that begins within one.
PROMPT_RANGE = (40, 90)
# Only the last is timed. The others make the plans, also for the pool that finished sequences enlarge.
ROUNDS = 3
START_SECONDS = 600


def prompts(seed: int) -> list[list[int]]:
    """New ones in each round, so that no prefix is reused."""
    return [[*map(int, row)] for row in np.random.default_rng(seed).integers(*PROMPT_RANGE, (CLIENTS, PROMPT_TOKENS))]


def generator_rate(generator: "hekla.Generator", tokens: int) -> float:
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
        raise MeasurementError(f"an answer ended with {last}")
    return int(last["usage"]["completion_tokens"])


async def clients_rate(port: int, server: subprocess.Popen[bytes], tokens: int) -> float:
    async with httpx.AsyncClient(
        base_url=f"http://127.0.0.1:{port}/v1/", timeout=START_SECONDS, trust_env=False
    ) as client:
        deadline = time.monotonic() + START_SECONDS
        while True:
            if server.poll() is not None or time.monotonic() > deadline:
                raise MeasurementError("the server did not start")
            with contextlib.suppress(httpx.TransportError):
                if (await client.get("models")).is_success:
                    break
            await asyncio.sleep(0.2)
        for seed in range(ROUNDS):
            start = time.perf_counter()
            counts = await asyncio.gather(*(streamed_tokens(client, prompt, tokens) for prompt in prompts(seed)))
        return sum(counts) / (time.perf_counter() - start)


def server_rate(command: Sequence[str], tokens: int) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with subprocess.Popen([*command, "--port", str(port)], stdout=subprocess.DEVNULL) as server:
        try:
            return asyncio.run(clients_rate(port, server, tokens))
        finally:
            server.kill()


def serving_rates(model: Path, llama_server: Path | None, device: str | None, tokens: int = ANSWER_TOKENS) -> Record:
    import hekla

    own = [sys.executable, "-m", "hekla", "serve", str(model), "--batch", str(CLIENTS)]
    servers = {"hekla serve": own if device is None else [*own, "--device", device]}
    if llama_server:
        context = str(2 * CLIENTS * (PROMPT_TOKENS + tokens))
        options = ["-np", str(CLIENTS), "-c", context, "-ngl", "999", "-fa", "on", "--log-disable"]
        servers["llama-server"] = [str(llama_server), "-m", str(model), *options]
    try:
        rates = {name: server_rate(command, tokens) for name, command in servers.items()}
        generator = hekla.Generator(model, device=device, batch_sequences=CLIENTS)
        return rates | {"generator": generator_rate(generator, tokens)}
    except (hekla.Error, OSError, httpx.HTTPError) as error:
        raise MeasurementError(f"serving: {error}") from None


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmark.serving", description=__doc__)
    parser.add_argument("model", type=existing_file, metavar="MODEL.gguf")
    parser.add_argument("--llama-server", type=existing_file, metavar="PATH", help="also time this program")
    parser.add_argument("--device", help="Hekla's")
    parser.add_argument("--tokens", type=positive, default=ANSWER_TOKENS, metavar="N", help="of each answer")
    arguments = parser.parse_args()
    try:
        rates = serving_rates(arguments.model, arguments.llama_server, arguments.device, arguments.tokens)
    except MeasurementError as error:
        sys.exit(f"benchmark: {error}")
    verdict = serving_verdict("`hekla serve`", rates)
    print(table(["Engine", "Tokens a second"], [[name, figure(rate)] for name, rate in rates.items()]))
    print(verdict_table([verdict]))
    return 0 if verdict.met or verdict.allowed else 1


if __name__ == "__main__":
    sys.exit(main())
