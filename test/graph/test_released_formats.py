"""A file of each format version, which every later release must run. The outputs are ONNX Runtime's."""

from pathlib import Path

import numpy as np
import pytest

RELEASES = Path(__file__).parent / "releases"


@pytest.mark.parametrize("name", ["version_1"])
def test_still_gives_its_outputs(command, name):
    with np.load(RELEASES / f"{name}_inputs.npz") as inputs, np.load(RELEASES / f"{name}_outputs.npz") as expected:
        outputs = command.outputs(RELEASES / f"{name}.hekla", **inputs)
        assert outputs.keys() == set(expected)
        for output, values in outputs.items():
            np.testing.assert_allclose(values, expected[output], rtol=1e-5, atol=1e-6, strict=True)
