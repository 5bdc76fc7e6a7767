"""scikit-build-core's build backend, which first makes an environment of the C++ dependencies if they are lacking."""

import asyncio
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from scikit_build_core import build
from scikit_build_core.build import build_sdist, get_requires_for_build_sdist, get_requires_for_build_wheel

from scripts.create_environment import create

__all__ = ["build_sdist", "build_wheel", "get_requires_for_build_sdist", "get_requires_for_build_wheel"]

ROOT = Path(__file__).resolve().parent.parent


def has_dependencies(folder: Path) -> bool:
    if not all(map(shutil.which, ("cmake", "patchelf"))):
        return False
    probe = ["cmake", "-S", str(ROOT), "-B", str(folder), "-DHEKLA_BUILD_TESTS=OFF", "-DHEKLA_BUILD_PROVIDER=ON"]
    return subprocess.run(probe, capture_output=True, check=False).returncode == 0


def enter_new_environment(prefix: Path) -> None:
    print("hekla: fetching a compiler and the C++ dependencies from conda-forge", file=sys.stderr)
    specification = (ROOT / "environment.yml").read_text().partition("# Only for development")[0]
    asyncio.run(create(specification, prefix))
    tools = prefix / "bin"
    os.environ.update(
        PATH=f"{tools}{os.pathsep}{os.environ['PATH']}",
        CMAKE_PREFIX_PATH=str(prefix),
        CC=str(tools / "x86_64-conda-linux-gnu-gcc"),
        CXX=str(tools / "x86_64-conda-linux-gnu-g++"),
    )


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, list[str] | str] | None = None,
    metadata_directory: str | None = None,
) -> str:
    with tempfile.TemporaryDirectory() as folder:
        if not has_dependencies(Path(folder, "probe")):
            enter_new_environment(Path(folder, "environment"))
        return build.build_wheel(wheel_directory, config_settings, metadata_directory)
