"""Packs the program and the environment's libraries that it loads into a relocatable archive."""

import argparse
import json
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".env"
SIZE_LIMIT_MIB = 30


def environment_libraries(program: Path) -> list[Path]:
    listing = subprocess.check_output(["ldd", program], text=True, env={})
    if "not found" in listing:
        sys.exit(f"bundle: {program} lacks a library:\n{listing}")
    paths = map(Path, re.findall(r"=> (.+) \(0x", listing))
    return [path for path in paths if path.resolve().is_relative_to(ENVIRONMENT)]


def forget_environment(binary: Path) -> None:
    """Replaces the environment's path, where the Vulkan loader would look for drivers, by one that holds nothing."""
    prefix = bytes(ENVIRONMENT)
    # The length must stay, or the offsets in the file would move.
    binary.write_bytes(binary.read_bytes().replace(prefix, b"/dev/null".ljust(len(prefix), b"/")[: len(prefix)]))


def install(source: Path, target: Path, search_path: str) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["x86_64-conda-linux-gnu-strip", "--strip-unneeded", "-o", target, source], check=True)
    target.chmod(0o755)
    # RPATH, unlike RUNPATH, wins over LD_LIBRARY_PATH, where older copies of these libraries often lie.
    subprocess.run(["patchelf", "--force-rpath", "--set-rpath", search_path, target], check=True)
    forget_environment(target)


def install_licences(libraries: list[Path], folder: Path) -> None:
    """Names the package behind each library, with the licence texts that it came with."""
    names = {str(library.resolve().relative_to(ENVIRONMENT)) for library in libraries}
    lines = []
    folder.mkdir()
    for record in sorted((ENVIRONMENT / "conda-meta").glob("*.json")):
        package = json.loads(record.read_text())
        if not names.isdisjoint(package["files"]):
            lines.append(f"{package['name']} {package['version']}: {package['license']}\n")
            texts = Path(package["link"]["source"], "info", "licenses")
            if texts.is_dir():
                shutil.copytree(texts, folder / package["name"])
    (folder / "packages.txt").write_text("".join(lines))


def owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path)
    parser.add_argument("destination", type=Path)
    arguments = parser.parse_args()
    version = re.findall(r"project\(hekla VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
    name = f"hekla-{version}-linux-{platform.machine()}"

    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, name)
        libraries = environment_libraries(arguments.program)
        install(arguments.program, tree / "bin" / "hekla", "$ORIGIN/../lib")
        for library in libraries:
            install(library, tree / "lib" / library.name, "$ORIGIN")
        shutil.copy(ROOT / "LICENSE", tree)
        install_licences(libraries, tree / "licenses")
        subprocess.run([tree / "bin" / "hekla", "--help"], check=True, env={}, stdout=subprocess.DEVNULL)

        archive = Path(folder, f"{name}.tar.gz")
        with tarfile.open(archive, "w:gz", compresslevel=6) as output:
            output.add(tree, name, filter=owned_by_root)
        size = archive.stat().st_size / 2**20
        if size >= SIZE_LIMIT_MIB:
            sys.exit(f"bundle: the archive has {size:.1f} MiB, and must stay under {SIZE_LIMIT_MIB}")
        arguments.destination.mkdir(exist_ok=True)
        print(f"{shutil.copy(archive, arguments.destination)} ({size:.1f} MiB)")


if __name__ == "__main__":
    main()
