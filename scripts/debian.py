"""Downloads Debian's packages with apt and unpacks them into a folder, with no root and no change to the system."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

RELEASE = "trixie"
BACKPORTS = f"{RELEASE}-backports"
KEYRING = Path("/usr/share/keyrings/debian-archive-keyring.gpg")


def mirror() -> str:
    if given := os.environ.get("HEKLA_DEBIAN_MIRROR"):
        return given
    listing = ["apt-get", "indextargets", "--no-release-info", "--format", "$(REPO_URI)"]
    for address in subprocess.check_output(listing, text=True).split():
        if address.rstrip("/").endswith("/debian"):
            return address
    sys.exit("apt knows no mirror of Debian; name one in HEKLA_DEBIAN_MIRROR")


@dataclass(frozen=True)
class Apt:
    """An apt of its own, in `folder`, on which nothing is installed."""

    folder: Path
    architecture: str

    @classmethod
    def create(cls, folder: Path, architecture: str = "amd64") -> "Apt":
        if not KEYRING.exists():
            sys.exit("this takes packages from Debian, and needs apt and the package debian-archive-keyring")
        for name in ("lists/partial", "archives/partial", "parts"):
            (folder / name).mkdir(parents=True)
        (folder / "status").touch()
        source = f"[signed-by={KEYRING}] {mirror()}"
        lines = [f"deb-src {source.rstrip('/')}-security {RELEASE}-security"]
        lines += [f"{kind} {source} {suite}" for kind in ("deb", "deb-src") for suite in (RELEASE, BACKPORTS)]
        (folder / "sources.list").write_text("".join(f"{line} main\n" for line in lines))
        apt = cls(folder, architecture)
        apt.run("update", "--error-on=any")
        return apt

    def run(self, *arguments: str) -> None:
        settings = {
            "Dir::State::lists": self.folder / "lists",
            "Dir::State::status": self.folder / "status",
            "Dir::Cache": self.folder,
            "Dir::Etc::sourcelist": self.folder / "sources.list",
            "Dir::Etc::sourceparts": self.folder / "parts",
            "Debug::NoLocking": "true",
            "APT::Architecture": self.architecture,
            "APT::Architectures": self.architecture,
        }
        options = [f"-o{name}={value}" for name, value in settings.items()]
        subprocess.run(["apt-get", "-qq", *options, *arguments], cwd=self.folder, check=True, stdout=sys.stderr)

    def unpack(self, tree: Path, packages: list[str], alone: list[str]) -> None:
        """The `packages` come with their dependencies, and the newest release of each is taken."""
        self.run("install", "--download-only", "--no-install-recommends", "--target-release", BACKPORTS, *packages)
        if alone:
            self.run("download", *alone)
        for archive in self.folder.rglob("*.deb"):
            subprocess.run(["dpkg-deb", "--extract", archive, tree], check=True)

    def unpack_source(self, tree: Path, package: str, suite: str = RELEASE) -> None:
        """As its authors released it."""
        self.run("source", "--download-only", "--tar-only", f"{package}/{suite}")
        [archive] = self.folder.glob(f"{package}_*.orig.tar.?z")
        tree.mkdir()
        subprocess.run(["tar", "--extract", "--strip-components=1", "--file", archive], cwd=tree, check=True)

    def unpack_patched_source(self, tree: Path, package: str) -> None:
        """With Debian's security fixes. This needs the package dpkg-dev."""
        self.run("source", "--download-only", package)
        [description] = self.folder.glob(f"{package}_*.dsc")
        subprocess.run(["dpkg-source", "-q", "--no-copy", "--extract", description, tree], check=True)
