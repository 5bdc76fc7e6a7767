"""NonMaxSuppression among more boxes than one dispatch takes, against ONNX Runtime."""

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from small_models import model_of, run


@pytest.mark.parametrize(
    ("shape", "extent", "most", "least", "limits"),
    [
        ((1, 1, 196416), 1000, 100, 0.999, "minimum"),
        ((1, 1, 140000), 60, 2**40, 0, "device"),
        ((2, 3, 3001), 900, 1500, 0.1, "device"),
    ],
)
def test_suppression_among_many_boxes(shape, extent, most, least, limits):
    random = np.random.default_rng(8)
    corners = random.uniform(0, extent, (shape[0], shape[2], 2)).astype(np.float32)
    scores = random.permuted(np.linspace(0, 1, np.prod(shape), dtype=np.float32)).reshape(shape)
    inputs = {"boxes": np.concatenate([corners, corners + 30], -1), "scores": scores}
    constants = {"most": np.int64([most]), "overlap": np.float32([0.3]), "least": np.float32([least])}
    nodes = "y = NonMaxSuppression(boxes, scores, most, overlap, least)"
    [expected] = onnxruntime.InferenceSession(model_of(nodes, inputs, constants)).run(None, inputs)
    assert_array_equal(run(nodes, inputs, constants, limits=limits), expected)
