"""Which pixels a nearest Resize picks."""

import itertools

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal
from small_models import model_of

import hekla

TRANSFORMATIONS = [
    "asymmetric",
    "half_pixel",
    "pytorch_half_pixel",
    "half_pixel_symmetric",
    "tf_half_pixel_for_nn",
    "align_corners",
    "tf_crop_and_resize",
]
ROUNDINGS = ["floor", "ceil", "round_prefer_floor", "round_prefer_ceil"]
RESIZES = [
    (f'y = Resize<coordinate_transformation_mode = "{mode}", nearest_mode = "{rounding}">(x, roi, scales)', opset)
    for mode, rounding in itertools.product(TRANSFORMATIONS, ROUNDINGS)
    for opset in [11 if mode.endswith("nn") else 19]
] + [("y = Resize(x, scales)", 10), ("y = Upsample(x, scales)", 9)]


@pytest.mark.parametrize(("nodes", "opset"), RESIZES)
def test_nearest_resize_by_scales_picks_the_pixels_of_onnx_runtime(nodes, opset):
    """The pixels are chosen while lowering, so the reference shows them."""
    random = np.random.default_rng(7)
    inputs = {"x": np.zeros((1, 1), np.float32), "scales": np.float32([1, 1]), "roi": np.float32([0, 0, 1, 1])}
    model = model_of(nodes, inputs, opset=opset)
    ours, theirs = hekla.Session(model, device="reference"), onnxruntime.InferenceSession(model)
    fractions = sorted({top / bottom for top in range(1, 14) for bottom in (1, 2, 3, 5, 6, 7, 10)} - {1})
    for scale in [*fractions, 1.01, *random.uniform(0.1, 4, 20)]:
        if scale < 1 and "Upsample" in nodes:
            continue
        for length in (10, 120, random.integers(11, 700)):
            inputs["x"] = np.arange(1, length + 1, dtype=np.float32)[None]
            inputs["scales"] = np.float32([1, scale])
            inputs["roi"] = np.float32([0, random.integers(-1, 4) / 10, 1, random.integers(6, 12) / 10])
            [expected] = theirs.run(None, inputs)
            if "crop" in nodes and expected.shape == inputs["x"].shape:
                continue  # ONNX Runtime then forgets to crop.
            assert_array_equal(ours.run(inputs)["y"], expected, f"{length} by {scale}", strict=True)
