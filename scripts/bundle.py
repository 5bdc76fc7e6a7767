"""Packs the program and the environment's libraries that it loads into a relocatable archive."""

import argparse
import platform
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from scripts.vendor import vendor

ROOT = Path(__file__).resolve().parent.parent
SIZE_LIMIT_MIB = 30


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
        vendor({arguments.program: tree / "bin" / "hekla"}, tree)
        shutil.copy(ROOT / "LICENSE", tree)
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
