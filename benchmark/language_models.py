"""Times generation with seeded 4-bit weights of Llama's sizes beside `llama-bench`, and judges the targets."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmark.clock import Clock, has_nvidia_card, hold_full_clock
from benchmark.seeded_gguf import write_gguf
from benchmark.tables import verdict_table
from benchmark.targets import Verdict, at_most, speed_at_least
from benchmark.worker import MeasurementError, run_program
from benchmark.workloads import Record
from zoo.options import existing_file
from zoo.seeded_decoder import DATA_FILE, Architecture, reference_logits, write_decoder

LLAMA = Architecture(heads=32, kv_heads=8, vocabulary=128256, context=16384, dtype="float16")
MODELS = {
    "1b": replace(LLAMA, layers=16, width=2048, hidden=8192, head_size=64),
    "8b": replace(LLAMA, layers=32, width=4096, hidden=14336, head_size=128, tied=False),
    "tiny": Architecture(width=256, hidden=256, head_size=64, context=16384, dtype="float16"),
}
CHECKED_LAYERS = 2
CHECKED_TOKENS = list(range(100, 170))
DEPTH = 8192
TESTS = {"decode": ("128 tokens", 1.5), "decode_deep": ("128 tokens after a long prompt", 1.5)}
TESTS |= {"prompt": ("a prompt of 512", 1.4)}
WITHOUT_MATRICES = {"HEKLA_MATRICES": "0", "GGML_VK_DISABLE_COOPMAT": "1", "GGML_VK_DISABLE_COOPMAT2": "1"}


class Bench:
    def __init__(self, arguments: argparse.Namespace, folder: Path) -> None:
        self.arguments, self.folder = arguments, folder
        self.device = [] if arguments.device is None else ["--device", arguments.device]

    def hekla(self, command: str, model: Path, *options: str | Path, scalar: bool = False) -> Record:
        words = [self.arguments.hekla.with_name("hekla_benchmark"), command, model, *self.device, *options]
        return dict(json.loads(run_program(words, self.arguments.time_limit, WITHOUT_MATRICES if scalar else {})))

    def check(self, architecture: Architecture) -> None:
        """The oracle computes in fp32, on the same weights. Rounding them to halves is within the tolerance."""
        cut = replace(architecture, layers=CHECKED_LAYERS)
        model = write_decoder(cut, self.folder / "cut")
        exact = write_decoder(replace(cut, dtype="float32"), self.folder / "exact")
        reference_logits(exact / "model.onnx", CHECKED_TOKENS).tofile(self.folder / "logits")
        options: list[str | Path] = [
            "--tokens",
            ",".join(map(str, CHECKED_TOKENS)),
            "--expected",
            self.folder / "logits",
        ]
        for scalar in (False, True) if self.arguments.scalar else (False,):
            self.hekla("check", model, *options, scalar=scalar)

    def first_token(self, model: Path) -> Record:
        """Of a whole process, with warm caches. Its resident memory includes the mapped file."""
        words = [self.arguments.hekla, "generate", model, "--tokens", "1,5,42", "--max-tokens", "1", *self.device]
        run_program(words, self.arguments.time_limit, {})
        start = time.monotonic()
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            assert process.stdout is not None
            process.stdout.readline()
            seconds = time.monotonic() - start
            _, status, usage = os.wait4(process.pid, 0)
        if status != 0:
            raise MeasurementError("hekla generate failed")
        return {"first_token_seconds": seconds, "resident_bytes": usage.ru_maxrss * 1024}

    def llama(self, program: Path, model: Path, *, scalar: bool = False) -> Record:
        """Its first test compiles pipelines, so the first repetition is left out."""
        tests = {"decode": ["-p", "0", "-n", "128"]}
        if not scalar:
            tests |= {"prompt": ["-p", "512", "-n", "0"], "decode_deep": [*tests["decode"], "-d", self.arguments.depth]}
        record: Record = {}
        for name, options in tests.items():
            words = [str(program), "-m", str(model), "-fa", "1", "-ngl", "99", "-r", "4", "-o", "json", *options]
            (row,) = json.loads(run_program(words, self.arguments.time_limit, WITHOUT_MATRICES if scalar else {}))
            record |= {name: float(np.median(row["samples_ts"][1:])), "backend": row["backends"]}
            record |= {"device": row["gpu_info"], "build": row["build_commit"]}
        return record

    def measure(self, architecture: Architecture, record: Record) -> None:
        self.check(architecture)
        model = write_decoder(architecture, self.folder / "model")
        record |= {"layers": architecture.layers, "file_bytes": (model / DATA_FILE).stat().st_size}
        record["hekla"] = self.hekla("generate", model, "--depth", self.arguments.depth) | self.first_token(model)
        if self.arguments.scalar:
            record["hekla_scalar"] = self.hekla("generate", model, "--only-decoding", scalar=True)
        if self.arguments.llama_bench:
            gguf = write_gguf(architecture, self.folder / "model.gguf")
            record["peers"] = [self.llama(program, gguf) for program in self.arguments.llama_bench]
            for program, peer in zip(self.arguments.llama_bench, record["peers"], strict=True):
                if self.arguments.scalar and "Vulkan" in peer["backend"]:
                    record["peer_scalar"] = self.llama(program, gguf, scalar=True)


def verdicts(name: str, record: Record) -> Iterator[Verdict]:
    own = record["hekla"]
    for peer in record.get("peers", []):
        for key, (title, target) in TESTS.items() if "Vulkan" in peer["backend"] else ():
            yield speed_at_least(f"{name}, {title}: over llama.cpp Vulkan", target, own[key] / peer[key], {})
    if "peer_scalar" in record:
        ratio = record["hekla_scalar"]["decode"] / record["peer_scalar"]["decode"]
        yield speed_at_least(f"{name}, 128 tokens without matrix units: over llama.cpp Vulkan", 1, ratio, {})
    yield speed_at_least(f"{name}, 16 sequences: over one", 8, own["decode_together"] / own["decode"], {})
    # The embedding, the last product and the draw belong to no layer.
    yield at_most(f"{name}, dispatches a layer", 7, (own["dispatches"] - 3) / record["layers"], {})
    yield at_most(f"{name}, submits a token", 1, own["submits"], {})
    yield at_most(f"{name}, plans while timed", 0, own["late_plans"], {})
    yield at_most(f"{name}, weights on the device: over the file", 1.05, own["weight_bytes"] / record["file_bytes"], {})
    if name == "8b":
        yield at_most("8b, seconds to the first token", 4, own["first_token_seconds"], {})
        yield at_most(
            "8b, GiB of host memory beyond the file", 1, (own["resident_bytes"] - record["file_bytes"]) / 2**30, {}
        )


def rates(name: str, record: Record) -> Iterator[str]:
    engines = {"Hekla": record["hekla"], "Hekla, scalar": record.get("hekla_scalar")}
    engines |= {f"llama.cpp {peer['backend']}": peer for peer in record.get("peers", [])}
    for engine, figures in (engines | {"llama.cpp, scalar": record.get("peer_scalar")}).items():
        keys = [key for key in (*TESTS, "decode_drawn", "decode_together") if key in (figures or {})]
        if keys:
            yield f"{name}, {engine}, tokens a second: " + ", ".join(f"{key} {figures[key]:,.0f}" for key in keys)


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmark.language_models", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=MODELS, default=["1b", "8b"], help="default: 1b 8b")
    add("--hekla", type=existing_file, required=True, metavar="PATH", help="with hekla_benchmark beside it")
    add("--llama-bench", type=existing_file, nargs="+", default=[], metavar="PATH", help="of any back ends")
    add("--device", help="Hekla's")
    add("--depth", default=str(DEPTH), metavar="N", help="the long prompt's tokens")
    add("--scalar", action=argparse.BooleanOptionalAction, default=True, help="also decode without matrix units")
    add("--time-limit", type=float, default=300, metavar="SECONDS", help="for one program")
    add("--json", type=Path, default=Path("build/language_models.json"), metavar="FILE", help="the results")
    return parser.parse_args(words)


def main(words: list[str]) -> int:
    arguments = parse(words)
    results: Record = {}
    judged: list[Verdict] = []
    clock = Clock()
    try:
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        if has_nvidia_card():
            hold_full_clock()
        for name in arguments.models:
            record = results.setdefault(name, {"depth": int(arguments.depth)})
            with tempfile.TemporaryDirectory() as folder:
                try:
                    Bench(arguments, Path(folder)).measure(MODELS[name], record)
                    record["clock_mhz"] = clock.recent_mhz()
                finally:
                    arguments.json.write_text(json.dumps(results, indent=1) + "\n")
            print(*rates(name, record), sep="\n", flush=True)
            judged += verdicts(name, record)
    except (MeasurementError, OSError, ValueError) as error:
        sys.exit(f"benchmark: {error}")
    finally:
        clock.close()
    print(verdict_table(judged))
    return 0 if all(verdict.met or verdict.allowed for verdict in judged) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
