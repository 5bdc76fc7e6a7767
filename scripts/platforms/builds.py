"""Builds Hekla for another platform."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from scripts.environments import ENVIRONMENT, ROOT, ensure_environment
from scripts.platforms.sources import FOLDER, LICENCES, header_records, headers, sources
from scripts.vendor import install_licences

HERE = Path(__file__).parent


def compilers() -> Path:
    return ensure_environment("platforms", HERE / "environment.yml")


def run(*command: str | Path) -> None:
    # These are for the native build.
    variables = {name: value for name, value in os.environ.items() if name not in ("LDFLAGS", "CMAKE_PREFIX_PATH")}
    variables |= {f"ZIG_{scope}_CACHE_DIR": str(FOLDER / "zig") for scope in ("GLOBAL", "LOCAL")}
    if subprocess.run(command, env=variables, stdout=sys.stderr, check=False).returncode != 0:
        sys.exit(f"{command[0]} failed")


@dataclass(frozen=True)
class Target:
    name: str
    """Also that of its toolchain file."""
    runtime_licences: tuple[str, ...] = ()
    """Of what the compiler links in, within its environment."""

    @property
    def folder(self) -> Path:
        return FOLDER / self.name

    def configure(self) -> None:
        settings = {
            "CMAKE_TOOLCHAIN_FILE": HERE / f"{self.name}.cmake",
            "CMAKE_PROJECT_hekla_INCLUDE": HERE / "dependencies.cmake",
            "HEKLA_SOURCES": sources(),
            "HEKLA_BUILD_PROVIDER": "ON",
            "CMAKE_INSTALL_LIBDIR": "lib",
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_CXX_FLAGS_RELEASE": f"-O{os.environ.get('HEKLA_OPTIMIZE', '2')} -DNDEBUG",
            "CMAKE_COMPILE_WARNING_AS_ERROR": "ON",
            "CMAKE_EXPORT_COMPILE_COMMANDS": "ON",
            "CMAKE_PREFIX_PATH": headers(),
            "CMAKE_FIND_ROOT_PATH": headers(),
            **{f"CMAKE_FIND_ROOT_PATH_MODE_{kind}": "ONLY" for kind in ("INCLUDE", "PACKAGE")},
            "PROTOC": compilers() / "bin/protoc",
            "FLATC": ENVIRONMENT / "bin/flatc",
        }
        definitions = [f"-D{name}={value}" for name, value in settings.items()]
        run("cmake", "-G", "Ninja", "-S", ROOT, "-B", self.folder, "--log-level=ERROR", "-Wno-author", *definitions)

    def build(self, *names: str) -> None:
        self.configure()
        self._compile(*names)

    def install(self, tree: Path) -> None:
        """The command, the provider, and the libraries with their C headers. The C++ API is for one compiler alone."""
        self.build("hekla_command", "hekla", "hekla_onnx", "hekla_onnxruntime")
        run("cmake", "--install", self.folder, "--prefix", tree)
        for header in tree.glob("include/hekla/*.hpp"):
            header.unlink()
        install_licences(header_records(), tree / "licenses")
        texts = {package: sources() / package / name for package, name in LICENCES.items()}
        texts |= {Path(name).parent.name: compilers() / name for name in self.runtime_licences}
        for package, text in texts.items():
            (tree / "licenses" / package).mkdir()
            shutil.copy(text, tree / "licenses" / package)

    def compile_without_linking(self) -> list[Path]:
        """Compiles Hekla's libraries and the command but no dependency, and returns the objects."""
        self.configure()
        objects = [Path(entry["output"]) for entry in json.loads((self.folder / "compile_commands.json").read_text())]
        names = [os.path.relpath(self.folder / path, self.folder) for path in objects]
        own = [name for name in names if "/hekla" in name and not name.startswith(("test/", "benchmark/", "examples/"))]
        self._compile(*own)
        return [self.folder / name for name in own if not name.endswith(".pch")]

    def _compile(self, *names: str) -> None:
        run("ninja", "-C", self.folder, "-j", str(len(os.sched_getaffinity(0))), *names)


WINDOWS = Target("windows", ("lib/zig/libcxx/LICENSE.TXT", "lib/zig/libc/mingw/COPYING"))
AARCH64 = Target("aarch64", ("share/licenses/gcc/RUNTIME.LIBRARY.EXCEPTION",))
MACOS = Target("macos")
