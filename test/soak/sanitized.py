"""Builds of the test programs with sanitizers, each in a folder of its own."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]


def build(name, targets, flags, *options):
    """Returns the folder of the programs."""
    folder = ROOT / "build" / name
    configure = ["cmake", "-S", ROOT, "-B", folder, "-G", "Ninja", "--log-level=WARNING", "-DCMAKE_LINKER_TYPE=MOLD"]
    subprocess.run(
        [*configure, f"-DCMAKE_CXX_FLAGS={flags}", f"-DCMAKE_BUILD_RPATH={sys.prefix}/lib", *options], check=True
    )
    subprocess.run(["ninja", "-C", folder, "-j", str(os.cpu_count()), *targets], check=True)
    return folder / "bin"
