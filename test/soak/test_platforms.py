"""The bundles for Windows and aarch64 Linux, each in an emulator on lavapipe, and the sources for macOS."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pytest
from conftest import Command
from tiny_checkpoints import TINY

from scripts.bundle import bundle
from scripts.environments import ROOT
from scripts.platforms import builds, emulators
from scripts.platforms.sources import FOLDER, headers
from zoo.accuracy import expected_outputs, relative_error
from zoo.store import make_once

AWKWARD = "Þórdís é 模型"


@dataclass
class Platform:
    target: builds.Target
    emulator: list
    tree: Path
    script: Path
    """Starts the command."""

    @property
    def suffix(self):
        return ".exe" if self.target == builds.WINDOWS else ""

    def run(self, program, *arguments, folder=None):
        result = subprocess.run([*self.emulator, program, *arguments], cwd=folder, capture_output=True, check=False)
        assert result.returncode == 0, (result.stdout[-6000:] + result.stderr[-2000:]).decode(errors="replace")
        return result.stdout.decode()


@pytest.fixture(scope="module", params=["windows", "aarch64"])
def platform(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp(request.param) / AWKWARD
    shutil.unpack_archive(bundle(request.param), folder)
    [tree] = folder.iterdir()
    target, emulator = (
        (builds.WINDOWS, emulators.wine) if request.param == "windows" else (builds.AARCH64, emulators.qemu)
    )
    own = Platform(target, emulator(), tree, folder / "hekla")
    words = shlex.join(map(str, [*own.emulator, tree / "bin" / f"hekla{own.suffix}"]))
    own.script.write_text(f'#!/bin/sh\nexec {words} "$@"\n')
    own.script.chmod(0o755)
    return own


@pytest.fixture
def emulated(platform, tmp_path):
    (tmp_path / AWKWARD).mkdir()
    return Command(platform.script, tmp_path / AWKWARD)


def test_operators(platform):
    """QEMU would take hours for the node tests, and Wine has no validation layer for the others."""
    platform.target.build("hekla_tests")
    selection = "[conformance]" if platform.target == builds.WINDOWS else "[quick]"
    print(platform.run(platform.target.folder / "bin" / f"hekla_tests{platform.suffix}", selection))


def test_pitfalls_and_files(platform):
    """Among them the pictures and archives, whose libraries are other releases than the environment's."""
    files = ["test/ops/test_pitfalls.py", "test/tools/test_images.py", "test/tools/test_tensor_files.py"]
    environment = os.environ | {"HEKLA_PROGRAM": str(platform.script)}
    subprocess.run([sys.executable, "-m", "pytest", "-n", "auto", *files], cwd=ROOT, env=environment, check=True)


def test_minilm_with_awkward_names(emulated, minilm, monkeypatch):
    source, inputs = minilm
    monkeypatch.setenv("HEKLA_CACHE_DIR", f"{AWKWARD} cache")
    onnx.save(onnx.load(source), emulated.folder / "módel.onnx", save_as_external_data=True, location=f"{AWKWARD}.data")
    np.savez(emulated.folder / "ílag.npz", **inputs)
    assert f"{AWKWARD}.hekla" in emulated.succeed("convert", "módel.onnx", "-o", f"{AWKWARD}.hekla").stdout
    for model in ("módel.onnx", f"{AWKWARD}.hekla"):
        assert emulated.call("run", model, "-i", "ílag.npz", "-o", "út put/ð.npz", timeout=1800).returncode == 0
        assert relative_error(dict(np.load(emulated.folder / "út put/ð.npz")), expected_outputs(source, inputs)) < 1e-4
    assert any((emulated.folder / f"{AWKWARD} cache").iterdir())
    assert "týnt.onnx" in emulated.refuse("inspect", "týnt.onnx")


def test_generation(emulated, program):
    TINY["llama"].write_gguf(emulated.folder / f"{AWKWARD}.gguf")
    words = ["generate", f"{AWKWARD}.gguf", "--tokens", "1,5,42", "--max-tokens", "12", "--temperature", "0", "--json"]
    native = Command(program, emulated.folder)
    got, wanted = (json.loads(one.call(*words, timeout=1800).stdout)["tokens"] for one in (emulated, native))
    assert got == wanted
    assert len(got) == 12


def test_c_library_and_provider(platform, emulated, tmp_path, monkeypatch):
    windows = platform.target == builds.WINDOWS

    def download(folder):
        tag = "win_amd64" if windows else "manylinux_2_28_aarch64"
        options = ["--no-deps", "--only-binary", ":all:", "--platform", tag, "--target", folder]
        subprocess.run([sys.executable, "-m", "pip", "install", *options, "onnxruntime==1.24.*"], check=True)

    wheel = make_once(FOLDER / f"onnxruntime-{platform.target.name}", download)
    [runtime] = wheel.glob("onnxruntime/capi/" + ("onnxruntime.dll" if windows else "libonnxruntime.so.*"))
    # ONNX Runtime on Windows fails on a provider whose path its code page cannot spell.
    libraries = shutil.copytree(platform.tree / ("bin" if windows else "lib"), tmp_path / "libraries é")
    runtime = shutil.copy(runtime, libraries / ("onnxruntime.dll" if windows else "libonnxruntime.so.1"))
    program = libraries / f"user{platform.suffix}"
    compiler = ["zig", "c++", "-target", "x86_64-windows-gnu"] if windows else ["aarch64-conda-linux-gnu-g++"]
    options = [
        "-std=c++20",
        "-O1",
        "-w",
        f"-I{platform.tree}/include",
        f"-I{headers()}/include/onnxruntime/core/session",
    ]
    options += [f"-L{platform.tree}/lib", "-lhekla", "-lhekla_onnx", runtime, "-o", program]
    options += [] if windows else ["-Wl,-rpath,$ORIGIN"]
    builds.run(builds.compilers() / "bin" / compiler[0], *compiler[1:], Path(__file__).with_name("user.cpp"), *options)

    emulated.save("g (float[3] x) => (float[3] y) { y = Mul(x, x) }", "módel þ.onnx")
    monkeypatch.setenv("HEKLA_SOFTWARE_DEVICES", "1")
    refusal, numbers = platform.run(program, folder=emulated.folder).splitlines()
    assert "absent.onnx" in refusal
    assert numbers.split() == ["1", "4", "9"] * 2


def test_the_sources_compile_for_macos():
    objects = builds.MACOS.compile_without_linking()
    assert len(objects) > 20
    assert {path.read_bytes()[:4] for path in objects} == {bytes.fromhex("cffaedfe")}


def test_clang_tidy_on_the_windows_sources():
    zig = builds.compilers() / "lib/zig"
    folders = ["libcxx/include", "libcxxabi/include", "libc/include/any-windows-any"]
    options = ["-std=c++20", "--target=x86_64-windows-gnu", "-nostdlibinc", f"-I{ROOT}", f"-I{ROOT}/include"]
    options += [f"-isystem{zig / name}" for name in folders]
    # Zig gives these in place of the file that configures libc++.
    on = ["THREADS", "MONOTONIC_CLOCK", "FILESYSTEM", "LOCALIZATION", "WIDE_CHARACTERS", "UNICODE"]
    options += [f"-D_LIBCPP_HAS_{name}=1" for name in on]
    options += ["-D_LIBCPP_HARDENING_MODE=_LIBCPP_HARDENING_MODE_NONE", "-D_LIBCPP_PSTL_BACKEND_SERIAL"]
    sources = list(ROOT.glob("backend/base/windows/*.cpp"))
    subprocess.run(["clang-tidy", "--quiet", *sources, "--", *options], check=True)
