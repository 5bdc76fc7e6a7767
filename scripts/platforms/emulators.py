"""Runs another platform's programs on lavapipe, with Debian's Wine and QEMU. Nothing is installed."""

import subprocess
import tempfile
from pathlib import Path

from scripts.debian import Apt
from scripts.platforms.sources import FOLDER
from zoo.store import make_once

Words = list[str | Path]


DRIVER = ["mesa-vulkan-drivers", "libvulkan1"]


def unpack(tree: Path, architecture: str, packages: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        Apt.create(Path(folder), architecture).unpack(tree, packages, [])
    (tree / "lib").symlink_to("usr/lib")


def lavapipe_in(tree: Path) -> str:
    [manifest] = (tree / "usr/share/vulkan/icd.d").glob("lvp_*.json")
    return f"VK_DRIVER_FILES={manifest}"


def wine() -> Words:
    """The words that go before a program's own."""
    home = FOLDER / "wine"
    libraries = "usr/lib/x86_64-linux-gnu"

    # Wine starts its own programs, which need Debian's C library.
    def relocate(tree: Path) -> None:
        unpack(tree, "amd64", ["wine64", *DRIVER])
        for name in ("wine64", "wineserver64"):
            program = tree / "usr/lib/wine" / name
            subprocess.run(["patchelf", "--force-rpath", "--set-rpath", home / libraries, program], check=True)
            subprocess.run(
                ["patchelf", "--set-interpreter", home / libraries / "ld-linux-x86-64.so.2", program], check=True
            )
        (tree / "usr/lib/wine/wineserver64").replace(tree / "usr/lib/wine/wineserver")
        (tree / "usr/share/wine/wine").symlink_to(".")
        # Wine takes a library from its own folder only with this mark after the DOS header.
        zlib = bytearray((tree / "usr/x86_64-w64-mingw32/lib/zlib1.dll").read_bytes())
        zlib[64:96] = b"Wine builtin DLL".ljust(32, b"\0")
        (tree / libraries / "wine/x86_64-windows/zlib1.dll").write_bytes(zlib)

    make_once(home, relocate)
    variables = [f"WINEPREFIX={FOLDER / 'wine-prefix'}", "WINEDEBUG=-all", "LC_ALL=C.UTF-8", lavapipe_in(home)]
    # The first two would ask to download .NET and a browser.
    variables += ["WINEDLLOVERRIDES=mscoree,mshtml,winemenubuilder.exe="]
    return ["env", *variables, home / "usr/lib/wine/wine64"]


def qemu() -> Words:
    """Likewise for aarch64 Linux, where the validation layer is there too."""
    emulator = make_once(FOLDER / "qemu", lambda tree: unpack(tree, "amd64", ["qemu-user"]))
    root = make_once(FOLDER / "arm64", lambda tree: unpack(tree, "arm64", [*DRIVER, "vulkan-validationlayers"]))
    variables = [lavapipe_in(root), f"VK_LAYER_PATH={root / 'usr/share/vulkan/explicit_layer.d'}"]
    # The default processor has pointer authentication and SVE, which are slow to emulate.
    return ["env", *variables, emulator / "usr/bin/qemu-aarch64", "-cpu", "neoverse-n1", "-L", root]
