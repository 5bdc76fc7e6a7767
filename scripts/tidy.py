"""Runs clang-tidy on all cores, skipping each file that has passed with exactly the same inputs."""

import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".env"
BUILD = ROOT / "build"
# Beside ccache's own, so that a new clone finds it.
PASSED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hekla-tidy"


def portable_arguments(command: str) -> list[str]:
    """A compiler command without its output, and without the options that only GCC has."""
    arguments = []
    words = iter(shlex.split(command))
    for word in words:
        if word == "-o":
            next(words)
        elif word not in ("-c", "-Werror", "-Winvalid-pch", "-fpch-preprocess"):
            arguments.append(word)
    return arguments


def compile_commands(alone: bool) -> dict[Path, list[str]]:
    """For each unit of the build that has sources of the project's; with `alone`, for each of those sources."""
    commands = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        unit, (*flags, _) = Path(entry["file"]), portable_arguments(entry["command"])
        names = re.findall(r'#include "(.*)"', unit.read_text()) if unit.parent.name == "Unity" else [unit]
        folders = (unit.parent, *included_folders(flags))
        found = (next(path for folder in folders if (path := folder / name).exists()).resolve() for name in names)
        sources = [path for path in found if not path.is_relative_to(BUILD)]
        for source in [unit.resolve()] if len(sources) > 1 and not alone else sources:
            commands[source] = [*flags, str(source)]
    return commands


def included_folders(flags: list[str]) -> list[Path]:
    return [Path(flag.removeprefix("-I")) for flag in flags if flag.startswith("-I")]


class Headers:
    """Precompiles with clang the headers that the build precompiles. Parsing them is most of clang-tidy's time."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.made: dict[str, Path] = {}
        self.lock = threading.Lock()

    def use(self, arguments: list[str]) -> list[str]:
        if "-include" not in arguments:
            return arguments
        place = arguments.index("-include")
        *flags, source = arguments[:place] + arguments[place + 2 :]
        with self.lock:
            if (key := shlex.join(flags)) not in self.made:
                path = self.folder / f"{len(self.made)}.pch"
                options = [
                    "-w",
                    "-fpch-instantiate-templates",
                    "-x",
                    "c++-header",
                    arguments[place + 1],
                    "-o",
                    str(path),
                ]
                # Under GCC's name, clang finds the same standard library as clang-tidy does.
                subprocess.run([*flags, *options], executable=ENVIRONMENT / "bin/clang-22", check=True)
                self.made[key] = path
        return [*flags, "-include-pch", str(self.made[key]), source]


def included_files(arguments: list[str]) -> list[Path]:
    """The source and those of its headers that are not the environment's. Empty if it does not preprocess."""
    # The environment's are left unfound, since reading them would take a second for each source.
    nowhere = str(BUILD / "nowhere")
    words = [nowhere if word.startswith(str(ENVIRONMENT)) else word for word in arguments[1:]]
    scan = [arguments[0], *words, "-nostdinc", "-M", "-MG"]
    # Generated code meets an #error without them, but the rule is still whole. A fatal error leaves none.
    rule = subprocess.run(scan, capture_output=True, text=True, check=False)
    paths = (Path(word) for word in shlex.split(rule.stdout.replace("\\\n", " "))[1:])
    return [path.resolve() for path in paths if path.is_absolute()]


def fingerprint(arguments: list[str], files: list[Path]) -> str:
    """The same in any clone with the same packages, and at any level of optimization."""
    words = [word.replace(str(ROOT), "") for word in arguments if not word.startswith("-O")]
    packages = sorted(path.name for path in (ENVIRONMENT / "conda-meta").glob("*.json"))
    digest = hashlib.sha256(shlex.join([*words, *packages]).encode())
    for path in [ROOT / ".clang-tidy", Path(__file__), *files]:
        digest.update(hashlib.sha256(path.read_bytes()).digest())
    return digest.hexdigest()


def check(source: Path, arguments: list[str], files: list[Path], headers: Headers) -> bool:
    record = PASSED / fingerprint(arguments, files)
    if record.exists():
        return True
    with tempfile.TemporaryDirectory() as folder:
        entry = {"directory": str(BUILD), "file": str(source), "arguments": headers.use(arguments)}
        Path(folder, "compile_commands.json").write_text(json.dumps([entry]))
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT / '.clang-tidy'}", "-p", folder, str(source)]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
    if result.returncode != 0:
        print(result.stdout + result.stderr, end="", flush=True)
        return False
    print(f"clang-tidy: {source.relative_to(ROOT)} is clean", flush=True)
    if files:
        record.touch()
    return True


def tidy(paths: list[Path], alone: bool) -> bool:
    """Checks each file through something that includes it.

    Units of the unity build take a fraction of the time. Only a source `alone` shows that it includes all that it
    needs, and gets the few checks that look at no included file.
    """
    commands = compile_commands(alone)
    sources = [path for path in paths if path in commands]
    included = [path for path in paths if path not in commands]
    PASSED.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        precompiled = Headers(Path(folder))
        scanned = list(commands) if included else sources
        includes = dict(zip(scanned, pool.map(lambda source: included_files(commands[source]), scanned), strict=True))
        reached = True
        for path in included:
            users = [source for source in scanned if path in includes[source]]
            if not users:
                print(f"clang-tidy: the build does not compile {path.relative_to(ROOT)}", file=sys.stderr)
                reached = False
            elif set(users).isdisjoint(sources):
                sources.append(min(users, key=lambda source: len(includes[source])))
        # The largest go first, so that no core waits for one at the end.
        sources.sort(key=lambda source: -len(includes[source]))
        results = list(pool.map(lambda source: check(source, commands[source], includes[source], precompiled), sources))
    return reached and all(results)
