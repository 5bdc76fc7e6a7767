"""Which pixels a nearest Resize picks, which boxes suppression keeps, and what a loop of no trips collects."""

import itertools

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_array_equal

import hekla
from small_models import model_of, run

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


def loop(body, element="float"):
    return f"y = Loop<body = b (int64 i, bool on) => (bool more, {element}[] row) {{ more = Identity(on) {body} }}>(n, yes)"


@pytest.mark.parametrize(
    ("nodes", "x", "shape"),
    [
        (loop("row = Neg(x)"), (2, 3), (0, 2, 3)),
        (loop("row = Gather(x, i)"), (0, 3), (0, 3)),
        (loop("row = Shape(x)", "int64"), (4, 3), (0, 2)),
        (loop("at = Unsqueeze(i, zero)  end = Add(at, two)  row = Slice(x, at, end)"), (5, 3), (0, 2, 3)),
        (
            """y = Scan<num_scan_inputs = 1, scan_output_axes = [1],
                        body = b (float[] e) => (float[] row) { row = Concat<axis = 0>(e, e) }>(x)""",
            (0, 3),
            (6, 0),
        ),
        ('y = GRU<hidden_size = 2>(x, w, w)', (0, 3, 2), (0, 1, 3, 2)),
    ],
)
def test_a_loop_of_no_trips_collects_rows_of_the_true_shape(nodes, x, shape):
    constants = {"yes": np.array(True), "zero": np.int64([0]), "two": np.int64([2]), "w": np.ones((1, 6, 2), np.float32)}
    y = run(nodes, {"x": np.ones(x, np.float32), "n": np.array(0)}, constants)
    assert (y.shape, y.dtype) == (shape, np.int64 if "Shape" in nodes else np.float32)
