"""Fetches what a build for another platform takes from outside: Debian's sources, and the environment's headers."""

import json
import tempfile
from pathlib import Path

from scripts.debian import Apt
from scripts.environments import ENVIRONMENT, ROOT
from zoo.store import make_once

FOLDER = ROOT / "build" / "platforms"
LICENCES = {
    "glslang": "LICENSE.txt",
    "libexif": "COPYING",
    "libjpeg-turbo": "LICENSE.md",
    "libpng1.6": "LICENSE",
    "libzip": "LICENSE",
    "muparser": "LICENSE",
    "protobuf": "LICENSE",
    "spirv-headers": "LICENSE",
    "spirv-tools": "LICENSE",
    "zlib": "LICENSE",
}
"""Of each source package that becomes part of a bundle."""
PATCHED = ("libexif", "libjpeg-turbo", "libpng1.6", "libzip", "zlib")
"""The decoders of users' files take Debian's security fixes. Its patches to the others are for its own build."""
HEADERS = (
    "cli11",
    "eigen",
    "flatbuffers",
    "indicators",
    "libboost-headers",
    "libvulkan-headers",
    "nlohmann_json",
    "onnx",
    "onnxruntime-cpp",
    "vulkan-memory-allocator",
    "xxhash",
)
"""The environment's packages of which Hekla needs no compiled part, and which so serve every platform."""


def sources() -> Path:
    def unpack(tree: Path) -> None:
        tree.mkdir()
        with tempfile.TemporaryDirectory() as folder:
            apt = Apt.create(Path(folder))
            for package in [*LICENCES, "catch2"]:
                (apt.unpack_patched_source if package in PATCHED else apt.unpack_source)(tree / package, package)

    return make_once(FOLDER / "sources", unpack)


def header_records() -> list[Path]:
    return [record for package in HEADERS for record in (ENVIRONMENT / "conda-meta").glob(f"{package}-[0-9]*.json")]


def headers() -> Path:
    """A prefix with those packages alone: the environment's other headers are of other releases than Debian's."""

    def link(prefix: Path) -> None:
        for record in header_records():
            for name in json.loads(record.read_text())["files"]:
                if name.startswith(("include/", "share/", "lib/cmake/")) or name.endswith(".proto"):
                    (prefix / name).parent.mkdir(parents=True, exist_ok=True)
                    (prefix / name).symlink_to(ENVIRONMENT / name)

    return make_once(ENVIRONMENT / "headers", link)
