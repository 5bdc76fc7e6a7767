"""Reading and writing .npy and .npz files, and reading .pb files."""

import io
import struct
import zipfile

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
RUN = ("run", "model.onnx", "-o", "out", "--device", "reference")


def save_identity(command, array):
    element_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
    x, y = (onnx.helper.make_tensor_value_info(name, element_type, array.shape) for name in "xy")
    graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "identity", [x], [y])
    command.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)]))


def assert_arrives(command, argument, expected):
    save_identity(command, expected)
    command.succeed(*RUN, "-i", argument)
    assert_array_equal(np.load(command.folder / "out/y.npy"), expected, strict=True)


def npy(array, version=None):
    stream = io.BytesIO()
    np.lib.format.write_array(stream, array, version)
    return stream.getvalue()


def pb(array):
    return onnx.numpy_helper.from_array(array).SerializeToString()


def npy_with_header(text, data=b""):
    return b"\x93NUMPY\x01\x00" + struct.pack("<H", len(text)) + text.encode() + data


def npz(contents, compression=zipfile.ZIP_STORED):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", compression) as archive:
        archive.writestr("x.npy", contents)
    return stream.getvalue()


@pytest.mark.parametrize(
    "array",
    [*(X.astype(name) for name in ["f2", "f4", "i1", "u1", "i4", "i8", "?"]), X[0, 0], X[1, 1, 1, ...], X[:, :0]],
    ids=lambda array: f"{array.dtype}{list(array.shape)}",
)
def test_types_and_shapes(command, array):
    np.save(command.folder / "x.npy", array)
    assert_arrives(command, "x=x.npy", array)
    (command.folder / "x.pb").write_bytes(pb(array))
    assert_arrives(command, "x=x.pb", array)


ORDINARY = {
    "version 2.npy": npy(X, (2, 0)),
    "version 3.npy": npy(X, (3, 0)),
    "column-major.npy": npy(np.asfortranarray(X)),
    "big-endian.npy": npy(X.astype(">f4")),
    "both.npy": npy(np.asfortranarray(X.astype(">f4"))),
    "python 2.npy": npy_with_header('{"shape":(2L,3L,4L), "descr":"<f4", "fortran_order":False}', X.tobytes()),
    "é=1.NPY": npy(X),
    "fields.PB": onnx.helper.make_tensor("other", onnx.TensorProto.FLOAT, X.shape, X.ravel()).SerializeToString(),
    "compressed.NPZ": npz(npy(X), zipfile.ZIP_DEFLATED),
}


@pytest.mark.parametrize("name", ORDINARY)
def test_ordinary_file(command, name):
    (command.folder / name).write_bytes(ORDINARY[name])
    assert_arrives(command, f"x={name}", X)


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_archive_names_its_inputs(command, save):
    save(command.folder / "seed=1.npz", x=X)
    assert_arrives(command, "seed=1.npz", X)
    save(command.folder / "more.npz", classes=["cat", "dog"], x=X)
    assert_arrives(command, "x=more.npz", X)


TERABYTES = npy_with_header("{'descr': '<f4', 'fortran_order': True, 'shape': (1000000, 1000000)}", bytes(64))
DAMAGED = {
    "empty.npy": (b"", "empty"),
    "header.npy": (npy(X)[:40], "cut short"),
    "data.npy": (npy(X)[:-1], "cut short"),
    "terabytes.npy": (TERABYTES, "4000000000000 bytes"),
    "overflow.npy": (npy(X).replace(b"(2, 3, 4), }" + b" " * 20, b"(4294967296, 4294967296), }".ljust(32)), "too many"),
    "negative.npy": (npy(X).replace(b"(2, 3", b"(-2,3"), "negative"),
    "keys.npy": (npy_with_header("{'descr': '<f4'}"), "damaged"),
    "open.npy": (npy_with_header("{'descr': '<f4', 'shape': (2, "), "damaged"),
    "text.npy": (b"1.0, 2.0, 3.0\n", "not a NumPy array"),
    "pointer.npy": (b"version https://git-lfs.github.com/spec/v1\n", "LFS"),
    "complex.npy": (npy(X.astype("c8")), "<c8"),
    "objects.npy": (npy(np.array([None])), "|O"),
    "records.npy": (npy(np.zeros(2, "f4,i4")), "records"),
    "empty.pb": (b"", "empty"),
    "cut.pb": (pb(X)[:-1], "cut short"),
    "array.pb": (npy(X), "not an ONNX tensor"),
    "complex.pb": (pb(X.astype("c8")), "COMPLEX64"),
    "terabytes.pb": (onnx.TensorProto(dims=[10**6, 10**6], data_type=1).SerializeToString(), "4000000000000 bytes"),
    "cut.npz": (npz(npy(X))[:-30], "cut short"),
    "terabytes.npz": (npz(TERABYTES, zipfile.ZIP_DEFLATED), "4000000000000 bytes"),
    "altered.npz": (npz(npy(X)).replace(X[1].tobytes(), X[0].tobytes()), "damaged"),
}


@pytest.mark.parametrize("name", DAMAGED)
def test_damaged_file(command, name):
    contents, cause = DAMAGED[name]
    (command.folder / name).write_bytes(contents)
    save_identity(command, X)
    message = command.refuse(*RUN, "-i", f"x={name}")
    assert f'input "x": cannot read "{name}"' in message
    assert cause in message.replace(name, "")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["x.npy"], "-i x=x.npy"), (["x=x.npy", "x=x.npy"], "twice"), (["x=absent.npy"], "absent.npy")],
)
def test_bad_argument(command, arguments, cause):
    np.save(command.folder / "x.npy", X)
    save_identity(command, X)
    assert cause in command.refuse(*RUN, "-i", *arguments)
