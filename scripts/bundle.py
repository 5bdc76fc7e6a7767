"""Packs Hekla into an archive that runs from any folder."""

import argparse
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from scripts.environments import ROOT
from scripts.platforms.builds import AARCH64, WINDOWS
from scripts.vendor import vendor

SIZE_LIMIT_MIB = 30
PLATFORMS = {"linux": "linux-x86_64", "windows": "windows-x86_64", "aarch64": "linux-aarch64"}


def owned_by_root(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    return entry.replace(uid=0, gid=0, uname="", gname="", deep=False)


def install_native(tree: Path) -> None:
    subprocess.run([ROOT / "dev", "build", "bin/hekla"], check=True, stdout=sys.stderr)
    vendor({ROOT / "build/bin/hekla": tree / "bin" / "hekla"}, tree)
    subprocess.run([tree / "bin" / "hekla", "--help"], check=True, env={}, stdout=subprocess.DEVNULL)


def pack(tree: Path, as_zip: bool) -> Path:
    if as_zip:
        return Path(shutil.make_archive(str(tree), "zip", tree.parent, tree.name))
    archive = tree.with_name(f"{tree.name}.tar.gz")
    with tarfile.open(archive, "w:gz", compresslevel=6) as output:
        output.add(tree, tree.name, filter=owned_by_root)
    return archive


def bundle(target: str) -> Path:
    version = re.findall(r"project\(hekla VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[0]
    with tempfile.TemporaryDirectory() as folder:
        tree = Path(folder, f"hekla-{version}-{PLATFORMS[target]}")
        {"linux": install_native, "windows": WINDOWS.install, "aarch64": AARCH64.install}[target](tree)
        shutil.copy(ROOT / "LICENSE", tree)
        archive = pack(tree, as_zip=target == "windows")
        size = archive.stat().st_size / 2**20
        if size >= SIZE_LIMIT_MIB:
            sys.exit(f"bundle: the archive has {size:.1f} MiB, and must stay under {SIZE_LIMIT_MIB}")
        (ROOT / "dist").mkdir(exist_ok=True)
        return Path(shutil.copy(archive, ROOT / "dist"))


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev bundle", description=__doc__)
    parser.add_argument("--target", choices=PLATFORMS, default="linux")
    archive = bundle(parser.parse_args().target)
    print(f"{archive} ({archive.stat().st_size / 2**20:.1f} MiB)")


if __name__ == "__main__":
    main()
