"""Compiles real models' plans for other vendors' GPUs, and checks their spills and workgroups. Nothing is run."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmark.quantized import FORMS, file_of
from scripts.drivers.shims import FOLDER
from scripts.drivers.targets import TARGETS, Target
from scripts.environments import ROOT
from zoo.catalog import MODELS
from zoo.seeded_decoder import Architecture, write_decoder
from zoo.store import DEFAULT_EXPORTS, make_once

MOST_SPILLS = 16
"""Of a matmul, a convolution or attention, as the driver counts them."""
LARGE = 2**24
"""A kernel with so many operations for each core must have a workgroup for each."""

SHAPES = {
    "resnet50": {"images": [1, 3, 224, 224]},
    "bert": {name: [1, 128] for name in ("input_ids", "attention_mask", "token_type_ids")},
    "sd-unet": {"sample": [2, 4, 64, 64], "timestep": [2], "encoder_hidden_states": [2, 77, 768]},
}
QUANTIZED = ["resnet50-qdq", "bert-dynamic"]
# One layer of Llama 3's 1B and of its 8B, with a shorter vocabulary.
DECODERS = {
    "decoder-1b": Architecture(1, 2048, 8192, 32, 8, 64, 8192, 4096, dtype="float16"),
    "decoder-8b": Architecture(1, 4096, 14336, 32, 8, 128, 8192, 4096, dtype="float16"),
}
STEPS = [(1, 1, 256), (1, 1, 4096), (4, 1, 1024), (16, 1, 1024), (1, 512, 512)]
"""Sequences, new tokens and length."""

ROW = "{:<9} {:>9} {:>6} {:>10}  {}{}"
Json = dict[str, Any]


def request_for(model: str, exports: Path) -> Json:
    if model in DECODERS:
        folder = make_once(FOLDER / model, lambda partial: write_decoder(DECODERS[model], partial))
        return {"model": str(folder), "steps": STEPS}
    if model in QUANTIZED:
        with tempfile.TemporaryDirectory() as scratch:
            _, file = file_of(model, exports, Path(scratch))
        return {"model": str(file), "shapes": SHAPES[FORMS[model].model]}
    return {"model": str(MODELS[model].source.onnx_file(exports / model, seeded=True)), "shapes": SHAPES[model]}


def compile_plans(target: Target, request: Json) -> Json:
    command = [*target.driver.launcher(), ROOT / "build/bin/hekla_compile_plans", json.dumps(request)]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        sys.exit(f"the plans of {request['model']} do not compile ({result.returncode}):\n{result.stderr[-3000:]}")
    report: Json = json.loads(result.stdout)
    if report["probed"]:
        sys.exit("the fragment probe has found a layout, although nothing executes")
    return report


def tier_of(kernel: Json) -> str:
    if not kernel["matrices"]:
        return "scalar"
    return "staged" if kernel["shader"] in ("matmul.comp", "attention.comp") else "registers"


def faults_of(kernel: Json, cores: int) -> list[str]:
    faults = []
    if kernel["arithmetic"] > 0 and (kernel["spills"] is None or kernel["spills"] > MOST_SPILLS):
        faults.append("SPILLS")
    if kernel["arithmetic"] >= LARGE * cores > LARGE * kernel["workgroups"]:
        faults.append("IDLE CORES")
    return faults


def check(name: str, model: str, request: Json) -> tuple[int, int]:
    """Prints each different kernel, and returns the number with faults and the most spills that are judged."""
    target = TARGETS[name]
    request = request | ({"cores": target.cores} if target.cores else {})
    # Without a layout it plans as it does where the probe fails.
    layouts = [None, target.layouts] if target.layouts and request["precision"] == "fp16" else [None]
    reports = [compile_plans(target, request | {"layouts": given}) for given in layouts]
    device, cores, subgroup = (reports[0][key] for key in ("device", "cores", "subgroup_size"))
    print(f"\n{name}, {model}, {request['precision']}: {device}, {cores} cores, subgroups of {subgroup}")
    print(ROW.format("tier", "registers", "spills", "workgroups", "kernel", ""))
    lines: dict[str, bool] = {}
    spills = 0
    for kernel in (kernel for report in reports for kernel in report["kernels"]):
        faults = faults_of(kernel, cores)
        numbers = [str(kernel[key]) for key in ("registers", "spills", "workgroups")]
        lines[ROW.format(tier_of(kernel), *numbers, kernel["label"], "".join(f"  {x}" for x in faults))] = bool(faults)
        spills = max(spills, (kernel["spills"] or 0) if kernel["arithmetic"] > 0 else 0)
    print(*lines, sep="\n", flush=True)
    return sum(lines.values()), spills


def main() -> None:
    models = [*DECODERS, *SHAPES, *QUANTIZED]
    parser = argparse.ArgumentParser(prog="./dev drivers", description=__doc__)
    parser.add_argument("--devices", nargs="+", choices=list(TARGETS), default=list(TARGETS))
    parser.add_argument("--models", nargs="+", choices=models, default=models)
    parser.add_argument("--precisions", nargs="+", choices=["fp16", "fp32"], default=["fp16", "fp32"])
    parser.add_argument("--only-matmuls", action="store_true", help="leave out most kernels that are not judged")
    parser.add_argument("--exports", type=Path, default=DEFAULT_EXPORTS, metavar="DIR", help="the zoo's")
    arguments = parser.parse_args()
    options = [{"precision": name, "only_matmuls": arguments.only_matmuls} for name in arguments.precisions]
    requests = [(model, request_for(model, arguments.exports) | own) for model in arguments.models for own in options]
    results = {name: [check(name, *item) for item in requests] for name in arguments.devices}
    print(f"\n{'device':<12} {'most spills':>11} {'faults':>6}")
    for name, own in results.items():
        print(f"{name:<12} {max(spills for _, spills in own):>11} {sum(faults for faults, _ in own):>6}")
    sys.exit(any(faults for own in results.values() for faults, _ in own))


if __name__ == "__main__":
    main()
