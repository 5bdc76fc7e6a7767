"""Times generation with seeded 4-bit weights of Llama's sizes beside llama.cpp, and judges the targets."""

import argparse
import functools
import importlib.util
import json
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmark.clock import Clock, has_nvidia_card, hold_full_clock
from benchmark.language_targets import chart, rates, verdicts
from benchmark.seeded_gguf import gguf_logits, write_gguf
from benchmark.tables import verdict_table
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
FORMS = ("ONNX", "Q4_0", "Q4_K_M")
CHECKED_LAYERS = 2
CHECKED_TOKENS = list(range(100, 170))
DEPTH = 8192
WITHOUT_MATRICES = {"HEKLA_MATRICES": "0", "GGML_VK_DISABLE_COOPMAT": "1", "GGML_VK_DISABLE_COOPMAT2": "1"}


class Bench:
    """For one model, whose files lie in `folder`."""

    def __init__(self, arguments: argparse.Namespace, architecture: Architecture, folder: Path) -> None:
        self.arguments, self.architecture, self.folder = arguments, architecture, folder
        self.device = [] if arguments.device is None else ["--device", arguments.device]
        # The ONNX file has the same peers as the one in Q4_0.
        self.gguf = functools.cache(lambda mixture: write_gguf(architecture, folder / f"{mixture}.gguf", mixture))
        self.peers = functools.cache(self._peers)

    def tiers(self, form: str) -> list[bool]:
        return [False, True] if self.arguments.scalar and form != "Q4_K_M" else [False]

    def hekla(self, command: str, model: Path, *options: str | Path, scalar: bool = False) -> Record:
        words = [self.arguments.hekla.with_name("hekla_benchmark"), command, model, *self.device, *options]
        return dict(json.loads(run_program(words, self.arguments.time_limit, WITHOUT_MATRICES if scalar else {})))

    def check(self, form: str) -> None:
        """The oracles compute in fp32, on the same weights. Rounding them to halves is within the tolerance."""
        cut, expected = replace(self.architecture, layers=CHECKED_LAYERS), self.folder / "logits"
        if form == "ONNX":
            model = write_decoder(cut, self.folder / "cut")
            exact = write_decoder(replace(cut, dtype="float32"), self.folder / "exact")
            reference_logits(exact / "model.onnx", CHECKED_TOKENS).tofile(expected)
        else:
            model = write_gguf(cut, self.folder / "cut.gguf", form)
            gguf_logits(cut, model, CHECKED_TOKENS).tofile(expected)
        tokens = ",".join(map(str, CHECKED_TOKENS))
        for scalar in self.tiers(form):
            self.hekla("check", model, "--tokens", tokens, "--expected", expected, scalar=scalar)

    def first_token(self, model: Path) -> Record:
        """Of a whole process, with warm caches. Its resident memory includes the mapped file."""
        words = [self.arguments.hekla, "generate", model, "--tokens", "1,5,42", "--ignore-end", *self.device]
        run_program([*words, "--max-tokens", "1"], self.arguments.time_limit, {})
        start = time.monotonic()
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
            assert process.stdout is not None
            token = process.stdout.read(1)
            seconds = time.monotonic() - start
            # What `wait4` reports would be at least this process's own peak.
            peak = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())
            process.kill()
        if not token or peak is None:
            raise MeasurementError("hekla generate failed")
        return {"first_token_seconds": seconds, "resident_bytes": int(peak[1]) * 1024}

    def llama(self, program: Path, model: Path, *, scalar: bool) -> Record:
        """Its first test compiles pipelines, so the first repetition is left out."""
        tests = {"decode": ["-p", "0", "-n", "128"]}
        if not scalar:
            tests |= {"prompt": ["-p", "512", "-n", "0"], "decode_deep": [*tests["decode"], "-d", self.arguments.depth]}
        record: Record = {}
        for name, options in tests.items():
            words = [str(program), "-m", str(model), "-fa", "1", "-ngl", "99", "-r", "4", "-o", "json", *options]
            (row,) = json.loads(run_program(words, self.arguments.time_limit, WITHOUT_MATRICES if scalar else {}))
            # It names its back ends even where it has fallen back to the CPU.
            backend = next((name for name in ("CUDA", "Vulkan") if name in row["backends"]), row["backends"])
            record |= {name: float(np.median(row["samples_ts"][1:])), "backend": backend if row["gpu_info"] else "CPU"}
            record |= {"device": row["gpu_info"], "build": row["build_commit"]}
        return record

    def _peers(self, mixture: str) -> dict[str, Record]:
        peers = {}
        for program in self.arguments.llama_bench:
            peer = self.llama(program, self.gguf(mixture), scalar=False)
            peers[peer["backend"]] = peer
            if peer["backend"] == "Vulkan" and True in self.tiers(mixture):
                peers["Vulkan, scalar"] = self.llama(program, self.gguf(mixture), scalar=True)
        return peers

    def measure(self, form: str, record: Record) -> None:
        self.check(form)
        model = write_decoder(self.architecture, self.folder / "model") if form == "ONNX" else self.gguf(form)
        record |= {"layers": self.architecture.layers}
        record["file_bytes"] = (model / DATA_FILE if form == "ONNX" else model).stat().st_size
        record["hekla"] = self.hekla("generate", model, "--depth", self.arguments.depth) | self.first_token(model)
        if True in self.tiers(form):
            record["hekla_scalar"] = self.hekla("generate", model, "--only-decoding", scalar=True)
        record["peers"] = self.peers("Q4_0" if form == "ONNX" else form)
        if form == "Q4_0" and self.arguments.serving:
            from benchmark.serving import serving_rates

            record["serving"] = serving_rates(model, self.arguments.llama_server, self.arguments.device)


def parse(words: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmark.language_models", description=__doc__)
    source = parser.add_mutually_exclusive_group(required=True).add_argument
    source("--hekla", type=existing_file, metavar="PATH", help="with hekla_benchmark beside it")
    source("--read", type=existing_file, nargs="+", default=[], metavar="FILE", help="judge earlier runs' results")
    add = parser.add_argument
    add("--models", nargs="+", choices=MODELS, default=["1b", "8b"], help="default: 1b 8b")
    add("--forms", nargs="+", choices=FORMS, default=FORMS, help="default: all")
    add("--llama-bench", type=existing_file, nargs="+", default=[], metavar="PATH", help="one for each back end")
    add("--llama-server", type=existing_file, metavar="PATH", help="to time beside hekla serve")
    add("--device", help="Hekla's")
    add("--depth", default=str(DEPTH), metavar="N", help="the long prompt's tokens")
    add("--scalar", action=argparse.BooleanOptionalAction, default=True, help="also decode without tensor cores")
    add("--serving", action=argparse.BooleanOptionalAction, default=True, help="also serve the file in Q4_0")
    add("--time-limit", type=float, default=300, metavar="SECONDS", help="for one program")
    add("--json", type=Path, default=Path("build/language_models.json"), metavar="FILE", help="the results")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the README's chart")
    arguments = parser.parse_args(words)
    needed = [
        "gguf",
        "onnxruntime",
        *["hekla", "httpx", "tokenizers", "jinja2", "fastapi", "uvicorn"] * arguments.serving,
    ]
    if arguments.hekla and (missing := [name for name in needed if importlib.util.find_spec(name) is None]):
        parser.error(f"it needs the Python packages {', '.join(missing)}")
    return arguments


def measure_all(arguments: argparse.Namespace) -> dict[str, Record]:
    """The file is written after each form. One that fails keeps its error, and the others go on."""
    results: dict[str, Record] = {}
    arguments.json.parent.mkdir(parents=True, exist_ok=True)
    if has_nvidia_card():
        hold_full_clock()
    clock = Clock()
    try:
        for model in arguments.models:
            with tempfile.TemporaryDirectory() as folder:
                bench = Bench(arguments, MODELS[model], Path(folder))
                for form in arguments.forms:
                    name = f"{model} {form}"
                    record = results[name] = {"model": model, "form": form, "depth": int(arguments.depth)}
                    try:
                        bench.measure(form, record)
                        record["clock_mhz"] = clock.recent_mhz()
                        print(*rates(name, record), sep="\n", flush=True)
                    except MeasurementError as error:
                        record["error"] = str(error)
                    arguments.json.write_text(json.dumps(results, indent=1) + "\n")
    finally:
        clock.close()
    return results


def main(words: list[str]) -> int:
    arguments = parse(words)
    try:
        results = measure_all(arguments) if arguments.hekla else {}
        for path in arguments.read:
            results |= json.loads(path.read_text())
        timed = {name: record for name, record in results.items() if "peers" in record}
        judged = [verdict for name, record in timed.items() for verdict in verdicts(name, record)]
        print(verdict_table(judged))
        errors = [f"{name}: {record['error']}" for name, record in results.items() if "error" in record]
        if errors:
            raise MeasurementError("\n".join(errors))
        if arguments.chart:
            arguments.chart.write_text(chart(timed), encoding="utf-8")
    except (MeasurementError, OSError, ValueError) as error:
        sys.exit(f"benchmark: {error}")
    return 0 if all(verdict.met or verdict.allowed for verdict in judged) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
