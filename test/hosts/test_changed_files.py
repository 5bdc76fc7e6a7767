"""Files that are written to while a session has them open."""

import shutil

import numpy as np
import onnx
import pytest

import hekla

# Smaller files are copied.
MAPPED = 600


def export(command, name, kind, value, size):
    """Returns the model's path, and that of the file with its weights."""
    model = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18]> g (float[] x) => (float[] y, float[] w) { y = MatMul(x, w) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((size, size), value, np.float32), "w"))
    path = command.folder / name / "model.onnx"
    path.parent.mkdir()
    onnx.save(model, path, save_as_external_data=kind == "weights.data", location=kind)
    if kind == "model.hekla":
        command.succeed("convert", path, "-o", path := path.with_name(kind))
    return path, path.with_name(kind)


def is_right(session, rows, size=MAPPED):
    outputs = session.run({"x": np.ones((rows, size), np.float32)})
    return (outputs["y"] == size).all() and (outputs["w"] == 1).all()


@pytest.mark.parametrize("newer_size", [MAPPED, 16], ids=["overwritten", "cut short"])
@pytest.mark.parametrize("kind", ["weights.data", "model.hekla"])
def test_plans_go_on_and_a_new_one_names_the_file(command, kind, newer_size):
    model, weights = export(command, "open", kind, 1, MAPPED)
    planned, unplanned, reference = (hekla.Session(model, device=device) for device in (None, None, "reference"))
    assert is_right(planned, 1)
    shutil.copy2(export(command, "newer", kind, 2, newer_size)[1], weights)
    for session in (planned, unplanned, reference):
        with pytest.raises(hekla.Error, match=f'{kind}" was changed while in use'):
            is_right(session, 2)
    assert is_right(planned, 1)


@pytest.mark.parametrize("kind", ["weights.data", "model.hekla"])
def test_a_file_may_be_replaced_by_renaming(command, kind):
    model, weights = export(command, "open", kind, 1, MAPPED)
    session = hekla.Session(model)
    export(command, "newer", kind, 2, MAPPED)[1].rename(weights)
    assert is_right(session, 1)


@pytest.mark.parametrize(("kind", "size"), [("weights.data", 64), ("model.hekla", 64), ("model.onnx", MAPPED)])
def test_a_file_that_is_copied_may_be_overwritten(command, kind, size):
    model, weights = export(command, "open", kind, 1, size)
    session = hekla.Session(model)
    weights.write_bytes(b"")
    assert is_right(session, 1, size)
