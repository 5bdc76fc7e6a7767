"""Starts the `hekla` command that lies in the package, except for its two subcommands that are in Python."""

import os
import signal
import sys
from pathlib import Path


def main() -> None:
    if sys.argv[1:2] in (["chat"], ["serve"]):
        from hekla import _text_commands

        sys.exit(_text_commands.main(sys.argv[1:]))
    program = str(Path(__file__).with_name("hekla"))
    # Python ignores this signal, and the program would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(program, [program, *sys.argv[1:]])


if __name__ == "__main__":
    main()
