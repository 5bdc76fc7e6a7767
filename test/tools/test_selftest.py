"""`hekla selftest`, and a machine without a Vulkan loader. The soak runs the whole self-test."""

import json
import os
import subprocess

import numpy as np
from elftools.elf.elffile import ELFFile


def test_a_sound_device_passes_and_has_its_report(command):
    output = command.succeed("selftest", "--only", "depthwise").stdout
    report = json.loads((command.folder / "hekla-selftest.json").read_text())
    checks = report["checks"]
    assert {kernel for check in checks for kernel in check["kernels"]} == {"depthwise.comp", "depthwise_strips.comp"}
    assert [check["failure"] for check in checks] == [""] * len(checks)
    assert f"{len(checks)} of {len(checks)} variants are right" in output
    assert report["rates"]["gbps"] > 0
    assert report["rates"]["scalar_tflops"] > 0
    assert report["driver"] in output


def test_what_cannot_be_tested_is_refused(command):
    assert 'no case has "nothing" in its name' in command.refuse("selftest", "--only", "nothing")
    assert "needs a Vulkan device" in command.refuse("selftest", "--device", "reference")


def test_without_a_loader_there_is_a_message_and_the_reference_runs(command, monkeypatch):
    with command.program.open("rb") as file:
        needed = [tag.needed for tag in ELFFile(file).get_section_by_name(".dynamic").iter_tags("DT_NEEDED")]
    assert not [name for name in needed if "vulkan" in name]
    # A library of the loader's name with nothing in it hides the real one, wherever that is.
    empty = command.folder / "empty.so"
    subprocess.run(
        [os.environ.get("CC", "cc"), "-shared", "-xc", os.devnull, "-Wl,-soname,libvulkan.so.1", "-o", empty],
        check=True,
    )
    monkeypatch.setenv("LD_PRELOAD", os.fspath(empty))
    assert "cannot load the Vulkan loader" in command.refuse("devices")
    model = command.save("g (float[1] x) => (float[1] y) { y = Neg(x) }")
    assert command.outputs(model, x=np.float32([2]))["y"] == -2
