"""What a loop of no iterations collects."""

import numpy as np
import pytest
from small_models import run


def loop(body, element="float"):
    graph = f"b (int64 i, bool on) => (bool more, {element}[] row) {{ more = Identity(on) {body} }}"
    return f"y = Loop<body = {graph}>(n, yes)"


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
        ("y = GRU<hidden_size = 2>(x, w, w)", (0, 3, 2), (0, 1, 3, 2)),
    ],
)
def test_a_loop_of_no_iterations_collects_rows_of_the_true_shape(nodes, x, shape):
    constants = {
        "yes": np.array(True),
        "zero": np.int64([0]),
        "two": np.int64([2]),
        "w": np.ones((1, 6, 2), np.float32),
    }
    y = run(nodes, {"x": np.ones(x, np.float32), "n": np.array(0)}, constants)
    assert (y.shape, y.dtype) == (shape, np.int64 if "Shape" in nodes else np.float32)
