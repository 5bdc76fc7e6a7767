"""The measure that the model tests rely on must notice a wrong output."""

import math

import numpy as np
import pytest

from zoo.accuracy import relative_error

EXPECTED = {"small": np.float32([3, 4]), "large": np.float32([3000, 4000])}


def test_error_is_that_of_the_worst_output():
    assert relative_error(EXPECTED | {"small": np.float32([3, 5])}, EXPECTED) == pytest.approx(0.2)


@pytest.mark.parametrize(
    "change",
    [
        {"small": np.float32([3, np.nan])},
        {"small": np.float32([[3, 4]])},
        {"small": np.float16([3, 4])},
        {"other": np.float32([3, 4])},
    ],
    ids=["nan", "shape", "type", "name"],
)
def test_malformed_output_has_infinite_error(change):
    assert relative_error(EXPECTED | change, EXPECTED) == math.inf
