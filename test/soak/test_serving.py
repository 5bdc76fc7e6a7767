"""A thousand requests from sixteen clients, some of them dropped midway."""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from served_model import served
from tiny_checkpoints import TINY

import hekla

CLIENTS, REQUESTS, PROMPTS, TOKENS = 16, 1000, 40, 12
MOST_GROWTH = 16 << 20


def resident_bytes(process):
    return 1024 * int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())[1])


def test_memory_stays_flat_and_each_gets_its_own_tokens(tmp_path):
    folder, random = TINY["llama"].write_folder(tmp_path / "tiny"), np.random.default_rng(0)
    prompts = [f"a common beginning {number}" for number in random.integers(10**6, size=PROMPTS)]
    alone = hekla.LanguageModel(folder, precision="fp32")
    options = {"temperature": 1, "max_tokens": TOKENS}
    expected = ["".join(alone.complete(text, seed=index, **options)) for index, text in enumerate(prompts)]
    assert len(set(expected)) > 0.9 * PROMPTS

    with served(folder, "--precision", "fp32") as (client, process), ThreadPoolExecutor(CLIENTS) as pool:

        def ask(number):
            index, drops = number * 7 % PROMPTS, number % 9 < 2
            asked = {"model": "tiny", "prompt": prompts[index], "seed": index} | options
            if not drops and number % 2 == 0:
                assert client.completions.create(**asked).choices[0].text == expected[index]
                return
            if drops:
                asked |= {"max_tokens": 400, "extra_body": {"ignore_eos": True}}
            with client.completions.create(**asked, stream=True) as stream:
                text = "".join(
                    chunk.choices[0].text for _, chunk in zip(range(1 if drops else 99), stream, strict=False)
                )
            assert expected[index].startswith(text) if drops else text == expected[index]

        # By then it has met each size of batch.
        list(pool.map(ask, range(REQUESTS // 2)))
        before = resident_bytes(process)
        list(pool.map(ask, range(REQUESTS)))
        growth = resident_bytes(process) - before
    print(f"it grew by {growth / 2**20:.1f} MiB from {before / 2**20:.0f}")
    assert growth < MOST_GROWTH
