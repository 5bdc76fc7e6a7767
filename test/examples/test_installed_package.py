"""`cmake --install`, and the examples in C and C++, built against what it installs."""

import os
import re
import shlex
import subprocess
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

EXAMPLES = Path(__file__).parents[2] / "examples"
TRANSPOSE = "g (float[n, 3] x) => (float[3, n] y) { y = Transpose(x) }"


def output_of(*words, **options):
    result = subprocess.run(list(map(str, words)), capture_output=True, check=False, **options)
    assert result.returncode == 0, result.stdout.decode(errors="replace") + result.stderr.decode()
    return result.stdout if "input" in options else result.stdout.decode()


@pytest.fixture(scope="session")
def prefix(program, tmp_path_factory, testrun_uid):
    """One installation for all of pytest's processes, with the examples' programs in its `examples`."""
    path = tmp_path_factory.getbasetemp().parent / f"installed {testrun_uid}"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            output_of("cmake", "--install", program.parents[1], "--prefix", path)
            output_of("cmake", "-S", EXAMPLES, "-B", path / "examples", "-G", "Ninja", f"-Dhekla_ROOT={path}")
            output_of("cmake", "--build", path / "examples")
    return path


def test_cpp_prints_the_shapes_of_the_outputs(prefix, command):
    assert output_of(prefix / "examples/run_model", command.folder / command.save(TRANSPOSE)) == "y 3 1\n"


def test_cpp_keeps_a_running_sum(prefix):
    assert output_of(prefix / "examples/running_sum").split() == ["1", "3", "7"]


def test_c_builds_with_cmake_and_with_pkg_config(prefix, command):
    flags = output_of(
        "pkg-config",
        "--cflags",
        "--libs",
        "hekla-onnx",
        env=os.environ | {"PKG_CONFIG_PATH": f"{prefix}/lib/pkgconfig"},
    )
    plain = command.folder / "run_model"
    strict = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", f"-Wl,-rpath,{prefix}/lib"]
    output_of(
        os.environ["CC"], *strict, EXAMPLES / "c/run_model.c", *shlex.split(flags), os.environ["LDFLAGS"], "-o", plain
    )
    model = command.folder / command.save("g (float[1, n] x) => (float[1, n] y) { y = Relu(x) }")
    for example in (plain, prefix / "examples/run_model_c"):
        assert output_of(example, model, -1, 2.5) == "y 0 2.5\n" * 2
    failed = subprocess.run([plain, "absent.onnx", "1"], capture_output=True, text=True, check=False)
    assert (failed.returncode, "absent.onnx" in failed.stderr) == (1, True)


def test_host_image_goes_through_a_model_with_validation_silent(prefix, command):
    model = command.save("""g (float[1, 3, h, w] x) => (float[1, 3, h, w] y) <float one = {1}> {
        mean = AveragePool<kernel_shape = [1, 2], pads = [0, 0, 0, 1]>(x) y = Sub(one, mean)
    }""")
    frames = np.random.default_rng(0).integers(0, 256, (2, 21, 30, 4), np.uint8)
    written = output_of(prefix / "examples/filter_image", command.folder / model, 30, 21, input=frames.tobytes())
    got = np.frombuffer(written, np.uint8).reshape(frames.shape)
    right = np.concatenate([frames[:, :, 1:], frames[:, :, -1:]], axis=2)
    assert np.abs(got - (255 - (frames / 2 + right / 2)))[..., :3].max() <= 0.75
    assert (got[..., 3] == 255).all()


def test_only_the_public_api_is_exported(prefix):
    headers = "".join(path.read_text() for path in (prefix / "include/hekla").iterdir())
    declared = set(re.findall(r"HEKLA_API [^(;]*?\b(hekla_\w+)\(", headers))
    exported = set()
    for library in ("libhekla.so", "libhekla_onnx.so"):
        symbols = output_of(
            "x86_64-conda-linux-gnu-nm",
            "--dynamic",
            "--defined-only",
            "--demangle",
            "--just-symbols",
            prefix / "lib" / library,
        )
        names = set(symbols.splitlines())
        assert exported.isdisjoint(name for name in names if " for hekla::Error" not in name)
        exported |= names
    assert {name for name in exported if name.startswith("hekla_")} == declared
    for symbol in exported - declared:
        name = re.fullmatch(r"(?:[\w ]+ for )?hekla::(?:\w+::)?(~?\w+=?)(?:\[abi:\w+\])?(?:\(.*)?", symbol)
        assert name, symbol
        assert re.search(
            rf"HEKLA_API [^;(]*{name[1]}\b|HEKLA_API [^;(]*operator=|class HEKLA_API {name[1].lstrip('~')}", headers
        ), symbol
        assert "::Parts" not in symbol


def test_core_library_is_small_and_links_neither_protobuf_nor_python(prefix, tmp_path):
    core = prefix / "lib/libhekla.so"
    libraries = dict(re.findall(r"(\S+) => (.+) \(0x", output_of("ldd", core)))
    assert not re.search("proto|python|onnx|absl", " ".join(libraries))
    compiler = [path for name, path in libraries.items() if re.search("glslang|SPIRV", name)]
    assert compiler
    size = 0
    for path in (core, *compiler):
        output_of("x86_64-conda-linux-gnu-strip", "-o", tmp_path / "stripped", path)
        size += (tmp_path / "stripped").stat().st_size
    print(f"{size / 2**20:.1f} MiB")
    assert size < 15 << 20
