"""Checks the format, lint and types of the project's files."""

import argparse
import subprocess
import sys
from pathlib import Path

from scripts.tidy import ROOT, tidy

CPP_SUFFIXES = (".c", ".cpp", ".h", ".hpp")
SHADER_SUFFIXES = (".comp", ".frag", ".glsl", ".vert")


def project_files(selection: list[Path]) -> list[Path]:
    """The files below the selected paths that git tracks or would track."""
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", *map(str, selection)]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def passes(command: list[str], files: list[Path]) -> bool:
    return not files or subprocess.run([*command, *files], cwd=ROOT, check=False).returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev lint", description=__doc__)
    parser.add_argument(
        "paths",
        nargs="*",
        type=Path,
        metavar="FILE",
        help="files or folders, each source alone; default: all, in units",
    )
    parser.add_argument("--fix", action="store_true", help="format the files first")
    arguments = parser.parse_args()
    selection = [path.resolve() for path in arguments.paths]
    for path in selection:
        if not path.is_relative_to(ROOT) or not project_files([path]):
            parser.error(f"the project has no file at {path}")

    files = project_files(selection)
    cpp = [path for path in files if path.suffix in CPP_SUFFIXES]
    shaders = [path for path in files if path.suffix in SHADER_SUFFIXES]
    python = [path for path in files if path.suffix in (".py", ".pyi")]
    typed = [path for path in python if not path.is_relative_to(ROOT / "test")]
    results = {
        "clang-format": passes(["clang-format", "--Werror", "-i" if arguments.fix else "--dry-run"], cpp + shaders),
        "ruff format": passes(["ruff", "format", *([] if arguments.fix else ["--diff"])], python),
        "ruff check": passes(["ruff", "check"], python),
        "mypy": passes(["mypy"], typed),
        # The soak compiles these, with warnings as errors.
        "clang-tidy": tidy([path for path in cpp if path.parent != ROOT / "backend/base/windows"], bool(selection)),
    }
    failed = [name for name, passed in results.items() if not passed]
    print(f"lint: {', '.join(failed)} failed" if failed else "lint: clean")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
