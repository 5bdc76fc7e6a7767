"""The command-line options that the zoo and the benchmark share."""

import argparse
from collections.abc import Collection
from pathlib import Path

from zoo.store import DEFAULT_EXPORTS


def existing_file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text).resolve()


def model_parser(description: str | None, names: Collection[str]) -> argparse.ArgumentParser:
    # argparse's own `choices` rejects an empty list before Python 3.12.
    def known(name: str) -> str:
        if name not in names:
            raise argparse.ArgumentTypeError(f"no model is called {name!r}; there are {', '.join(names)}")
        return name

    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "names", nargs="*", type=known, default=list(names), metavar="NAME", help=f"default: {' '.join(names)}"
    )
    parser.add_argument("--hekla", type=existing_file, required=True, metavar="PATH", help="the program")
    parser.add_argument("--device", help="passed to the program")
    parser.add_argument("--exports", type=Path, default=DEFAULT_EXPORTS, metavar="DIR", help="where exports are kept")
    return parser
