"""Copies binaries into a folder, with the libraries that they load and that are not the system's."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.private_library import demote_unique_symbols

SYSTEM_FOLDERS = ("/lib/", "/lib64/", "/usr/lib/", "/usr/lib64/")
LOADER = "libvulkan.so.1"


def libraries_of(binary: Path) -> dict[str, Path]:
    listing = subprocess.check_output(["ldd", binary], text=True, env={})
    if "not found" in listing:
        sys.exit(f"{binary} lacks a library:\n{listing}")
    found = re.findall(r"(\S+) => (.+) \(0x", listing)
    return {name: Path(path).resolve() for name, path in found if not path.startswith(SYSTEM_FOLDERS)}


def vulkan_loader(binary: Path) -> dict[str, Path]:
    """It is opened at run time, so `ldd` does not list it. It is taken from where the binary would find it."""
    folders = subprocess.check_output(["patchelf", "--print-rpath", binary], text=True).strip().split(":")
    places = [Path(folder, LOADER) for folder in folders if folder.startswith("/")]
    return next(({LOADER: path.resolve()} for path in places if path.exists()), {})


def private_name(name: str) -> str:
    """A process keeps one library of each name, and may hold an older one already."""
    return name if "-hekla.so" in name else name.replace(".so", "-hekla.so", 1)


def environment_of(library: Path) -> Path | None:
    return next((folder for folder in library.parents if (folder / "conda-meta").is_dir()), None)


def make_private(binary: Path, environments: set[Path]) -> None:
    contents = bytearray(binary.read_bytes())
    # They would mix the state of two copies of libstdc++.
    demote_unique_symbols(contents)
    # The Vulkan loader would look for drivers there. The length must stay, or the offsets in the file would move.
    for prefix in map(bytes, environments):
        contents = contents.replace(prefix, b"/dev/null".ljust(len(prefix), b"/")[: len(prefix)])
    binary.write_bytes(contents)


def install(source: Path, target: Path, folder: Path, libraries: dict[str, Path]) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    strip = shutil.which("x86_64-conda-linux-gnu-strip") or "strip"
    subprocess.run([strip, "--strip-unneeded", "-o", target, source], check=True)
    target.chmod(0o755)
    renames = [word for name in libraries for word in ("--replace-needed", name, private_name(name))]
    subprocess.run(["patchelf", *renames, target], check=True)
    if target.parent == folder:
        subprocess.run(["patchelf", "--set-soname", target.name, target], check=True)
    # RPATH, unlike RUNPATH, wins over LD_LIBRARY_PATH.
    search_path = f"$ORIGIN/{os.path.relpath(folder, target.parent)}"
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", search_path, target], check=True)
    make_private(target, set(filter(None, map(environment_of, libraries.values()))))


def records_of(libraries: list[Path]) -> list[Path]:
    """Those of the packages behind the libraries."""
    return [
        record
        for environment in set(filter(None, map(environment_of, libraries)))
        for record in sorted((environment / "conda-meta").glob("*.json"))
        if any(environment / name in libraries for name in json.loads(record.read_text())["files"])
    ]


def install_licences(records: list[Path], folder: Path) -> None:
    """Names each package, with the licence texts that it came with."""
    lines = []
    folder.mkdir()
    for record in records:
        package = json.loads(record.read_text())
        lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
        texts = Path(package.get("extracted_package_dir") or package["link"]["source"], "info", "licenses")
        if texts.is_dir():
            shutil.copytree(texts, folder / package["name"])
    (folder / "packages.txt").write_text("".join(lines))


def vendor(binaries: dict[Path, Path], root: Path) -> None:
    """Copies each source to its target below `root`, and fills `lib` and `licenses` there."""
    libraries = {name: path for source in binaries for name, path in libraries_of(source).items()}
    for source in binaries:
        libraries |= vulkan_loader(source)
    folder = root / "lib"
    copies = [*binaries.items(), *((path, folder / private_name(name)) for name, path in libraries.items())]
    for source, target in copies:
        install(source, target, folder, libraries)
    install_licences(records_of(list(libraries.values())), root / "licenses")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("binaries", type=Path, nargs="+")
    arguments = parser.parse_args()
    vendor({binary: arguments.folder / binary.name for binary in arguments.binaries}, arguments.folder)


if __name__ == "__main__":
    main()
