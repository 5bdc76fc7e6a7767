"""The parsers under libFuzzer, ASan and UBSan. Corpora and findings stay in build/fuzz."""

import copy
import itertools
import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gguf
import numpy as np
import onnx
import pytest
from sanitized import build
from tiny_checkpoints import TINY

SECONDS = int(os.environ.get("HEKLA_FUZZ_SECONDS", "600"))
NODE_TESTS = Path(onnx.__file__).parent / "backend/test/data/node"
MOST_BYTES = 8192
MOST_CHECKPOINT_BYTES = 65536
FUNCTIONS = """<ir_version: 10, opset_import: ["": 18, "local": 1]>
    g (float[2] x, bool c) => (float[2] y) { y = local.F<a = 2.0>(t, c) t = local.G(x) }
    <domain: "local", opset_import: ["": 18, "local": 1]> F <a> (x, c) => (y) {
        y = If(c) <then_branch = t () => (u) { u = Elu<alpha: float = @a>(x) },
                   else_branch = e () => (v) { v = local.G(x) }>
    }
    <domain: "local", opset_import: ["": 13]> G (x) => (y) {
        k = Constant<value_floats = [1.0, 2.0]>() y = Add(x, k)
    }"""


@pytest.fixture(scope="module")
def programs():
    flags = "-gline-tables-only -w -fsanitize=fuzzer-no-link,address,undefined -fno-sanitize-recover=all"
    compiler = f"{sys.prefix}/bin/clang-22;--driver-mode=g++;--target=x86_64-conda-linux-gnu"
    return build("fuzz", [f"fuzz_{name}" for name in SEEDS], flags, f"-DCMAKE_CXX_COMPILER={compiler}")


def small_models():
    """ONNX's node tests, with their small inputs as weights, since those often decide shapes."""
    for path in sorted(NODE_TESTS.glob("*/model.onnx")):
        model = onnx.load(path)
        for index, declared in list(enumerate(model.graph.input))[1:]:
            data = path.parent / f"test_data_set_0/input_{index}.pb"
            if declared.type.HasField("tensor_type") and data.stat().st_size < 100:
                model.graph.initializer.append(onnx.load_tensor(data))
        if model.ByteSize() < MOST_BYTES / 4:
            yield path.parent.name, model


def extremes_of(array):
    """Numbers that overflow sums, products and casts: in all places, and in the last alone."""
    if array.dtype == np.int64:
        numbers = [2**63 - 1, -(2**63), 2**62, 2**32, 2**31 - 1]
    else:
        numbers = [np.nan, np.inf, -1e30, 1e-30] if array.dtype == np.float32 else []
    for number in numbers:
        for start in range(0, array.size, max(array.size - 1, 1)):
            changed = array.copy()
            changed.flat[start:] = number
            yield changed


def extreme_models():
    """Each attribute and each small weight of each operator in turn takes the extremes, which mutations seldom hit."""
    seen = set()
    for name, model in small_models():
        if len(model.graph.node) != 1:
            continue
        [node] = model.graph.node
        mode = [attribute.s for attribute in node.attribute if attribute.name == "mode"]
        for part in [*node.attribute, *(weight for weight in model.graph.initializer if weight.name in node.input)]:
            is_weight = isinstance(part, onnx.TensorProto)
            place = list(node.input).index(part.name) if is_weight else part.name
            if (key := (node.op_type, place, *mode)) in seen:
                continue
            seen.add(key)
            original = copy.copy(part)
            array = onnx.numpy_helper.to_array(part) if is_weight else np.array(onnx.helper.get_attribute_value(part))
            for index, changed in enumerate(extremes_of(np.float32(array) if array.dtype == float else array)):
                if is_weight:
                    part.CopyFrom(onnx.numpy_helper.from_array(changed, part.name))
                else:
                    part.CopyFrom(onnx.helper.make_attribute(part.name, changed.tolist()))
                yield f"{name}-{place}-{index}", model
            part.CopyFrom(original)


def seed_converter(folder, _program):
    for name, model in [*small_models(), ("functions", onnx.parser.parse_model(FUNCTIONS))]:
        onnx.save(model, folder / name)
    sparse = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 18]> g () => (float[2, 3] y) { y = Neg(w) }')
    values, places = (
        onnx.numpy_helper.from_array(np.float32([1, 2]), "w"),
        onnx.numpy_helper.from_array(np.int64([1, 4])),
    )
    sparse.graph.sparse_initializer.append(onnx.helper.make_sparse_tensor(values, places, [2, 3]))
    onnx.save(sparse, folder / "sparse")


def seed_model(folder, program):
    for name, model in itertools.chain(small_models(), extreme_models()):
        onnx.save(model, folder.parent / "seed.onnx")
        subprocess.run(
            [program, "convert", folder.parent / "seed.onnx", "-o", folder / name], capture_output=True, check=False
        )


def seed_tensor_files(folder, _program):
    x = np.arange(6).reshape(2, 3)
    for index, array in enumerate([x, x.astype(">f4").T, x.astype(bool), x.astype(np.float16)[:0], x[0, 0]]):
        np.save(folder / f"{index}.npy", array)
        np.savez(folder / f"{index}.npz", a=array, b=x)
        np.savez_compressed(folder / f"{index}-compressed.npz", a=array)
    for kind in (onnx.TensorProto.FLOAT, onnx.TensorProto.INT8, onnx.TensorProto.FLOAT16, onnx.TensorProto.UINT64):
        onnx.save_tensor(onnx.helper.make_tensor("x", kind, x.shape, x.ravel()), folder / f"{kind}.pb")
    onnx.save_tensor(onnx.numpy_helper.from_array(x), folder / "raw.pb")


def seed_gguf(folder, _program):
    """All tensors start at the first one's place, so that a file is mostly header."""
    for name, tiny in TINY.items():
        path = replace(tiny, layers=1).write_gguf(folder / name, formats=["Q4_0", "Q5_0"])
        reader = gguf.GGUFReader(path, "r+")
        for tensor in reader.tensors:
            tensor.field.parts[-1][0] = 0
        os.truncate(path, reader.data_offset + max(tensor.n_bytes for tensor in reader.tensors))


def seed_safetensors(folder, _program):
    for name, tiny in TINY.items():
        small = replace(tiny, layers=1)
        config = (small.write_folder(folder.parent / "seed") / "config.json").read_bytes()
        entries = {
            key: {"dtype": "BF16", "shape": x.shape, "data_offsets": [0, 2 * x.size]}
            for key, x in small.tensors().items()
        }
        header, data = json.dumps(entries).encode(), bytes(max(entry["data_offsets"][1] for entry in entries.values()))
        (folder / name).write_bytes(config + b"\0" + len(header).to_bytes(8, "little") + header + data)


SEEDS = {
    seed.__name__.removeprefix("seed_"): seed
    for seed in (seed_model, seed_converter, seed_tensor_files, seed_gguf, seed_safetensors)
}


@pytest.mark.parametrize("name", SEEDS)
def test_nothing_is_found(programs, program, name):
    corpus = programs.parent / "corpora" / name
    if not corpus.exists():
        corpus.mkdir(parents=True)
        SEEDS[name](corpus, program)
    options = [
        f"-max_total_time={SECONDS}",
        f"-max_len={MOST_CHECKPOINT_BYTES if name in ('gguf', 'safetensors') else MOST_BYTES}",
        "-timeout=30",
        "-rss_limit_mb=4096",
        f"-artifact_prefix={corpus}-",
    ]
    # Protocol Buffers' library is not built with the sanitizer, and so does not mark the ends of its lists.
    variables = os.environ | {
        "ASAN_OPTIONS": "allocator_may_return_null=1:max_allocation_size_mb=32:detect_container_overflow=0"
    }
    result = subprocess.run(
        [programs / f"fuzz_{name}", *options, corpus], env=variables, capture_output=True, errors="replace", check=False
    )
    assert result.returncode == 0, result.stderr[-6000:]
    print(*result.stderr.splitlines()[-2:], sep="\n")
