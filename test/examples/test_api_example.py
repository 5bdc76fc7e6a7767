"""The example of the C++ API."""

import subprocess


def test_prints_the_shapes_of_the_outputs(hekla, command):
    model = command.save("g (float[n, 3] x) => (float[3, n] y) { y = Transpose(x) }")
    assert subprocess.check_output([hekla.with_name("hekla_example"), command.folder / model], text=True) == "y 3 1\n"
