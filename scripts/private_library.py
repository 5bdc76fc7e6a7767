"""Copies a shared library so that it shares nothing with another version of itself in the same process.

The build runs this, so it needs only Python's own library and patchelf.
"""

import argparse
import shutil
import struct
import subprocess
from pathlib import Path

DYNAMIC_SYMBOLS = 11
GLOBAL_BINDING, UNIQUE_BINDING = 1, 10


def demote_unique_symbols(contents: bytearray) -> None:
    """A unique symbol is one for the whole process, however its library was loaded. `contents` is a 64-bit ELF file."""
    if not contents.startswith(b"\x7fELF\x02\x01"):
        raise ValueError("the library is not a little-endian ELF file of 64 bits")
    first, header_size, count = struct.unpack_from("<40xQ10xHH", contents)
    for header in range(first, first + count * header_size, header_size):
        kind, start, size, symbol_size = struct.unpack_from("<4xI16xQQ16xQ", contents, header)
        if kind != DYNAMIC_SYMBOLS:
            continue
        binding_offset = 4
        for place in range(start + binding_offset, start + size, symbol_size):
            if contents[place] >> 4 == UNIQUE_BINDING:
                contents[place] = GLOBAL_BINDING << 4 | contents[place] & 0xF


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--patchelf", default="patchelf")
    arguments = parser.parse_args()
    contents = bytearray(arguments.source.read_bytes())
    demote_unique_symbols(contents)
    arguments.target.parent.mkdir(parents=True, exist_ok=True)
    arguments.target.unlink(missing_ok=True)
    arguments.target.write_bytes(contents)
    shutil.copymode(arguments.source, arguments.target)
    # What the library itself loads stays beside the original.
    for change in (["--set-soname", arguments.target.name], ["--set-rpath", arguments.source.parent]):
        subprocess.run([arguments.patchelf, *change, arguments.target], check=True)


if __name__ == "__main__":
    main()
