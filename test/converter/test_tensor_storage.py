"""Every way in which ONNX stores a tensor gives the same bytes."""

import struct

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

TYPES = "FLOAT DOUBLE FLOAT16 BFLOAT16 BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64"
VALUES = np.float32([1.5, -2, 3])
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n"


def model_of(element_type=TensorProto.FLOAT, nodes=(), **tensors):
    output = helper.make_tensor_value_info("w", element_type, None)
    return helper.make_model(helper.make_graph(nodes, "weights", [], [output], **tensors))


def external(location, **entries):
    tensor = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[3], data_location=TensorProto.EXTERNAL)
    for key, value in ({"location": location} | entries).items():
        tensor.external_data.add(key=key, value=str(value))
    return model_of(initializer=[tensor])


def sparse(indices, shape=(2, 3)):
    return helper.make_sparse_tensor(
        numpy_helper.from_array(VALUES, "w"), numpy_helper.from_array(np.int64(indices)), shape
    )


def assert_weights(command, model, expected):
    """Reads the converted file as docs/model-format.md lays it out."""
    command.succeed("convert", model, "-o", "model.hekla")
    contents = (command.folder / "model.hekla").read_bytes()
    magic, version, graph_bytes, weight_bytes = struct.unpack_from("<8sIIQ", contents)
    assert (magic, version) == (b"\x89HEKLA\r\n", 1)
    weights = contents[-(-(24 + graph_bytes) // 64) * 64 :]
    assert len(weights) == weight_bytes
    assert weights == expected.tobytes().ljust(64, b"\0")


@pytest.mark.parametrize("raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("name", TYPES.split())
def test_each_type(command, name, raw):
    element_type = getattr(TensorProto, name)
    source = np.int64([0, 1, -3, 100, 2**40 + 5]) if "INT" in name else np.float32([0, 1, -3.5, 100, 0.25])
    values = source.astype(helper.tensor_dtype_to_np_dtype(element_type))
    tensor = helper.make_tensor("w", element_type, [5], values.tobytes() if raw else values, raw=raw)
    assert_weights(command, command.save(model_of(element_type, initializer=[tensor])), values)


@pytest.mark.parametrize("raw", [True, False], ids=["raw", "typed"])
@pytest.mark.parametrize("element_type", [TensorProto.INT4, TensorProto.UINT4])
def test_four_bits_stay_in_pairs(command, element_type, raw):
    pairs = np.uint8([0x10, 0x7F, 0x08])
    tensor = TensorProto(name="w", data_type=element_type, dims=[5])
    if raw:
        tensor.raw_data = pairs.tobytes()
    else:
        tensor.int32_data.extend(pairs.tolist())
    assert_weights(command, command.save(model_of(element_type, initializer=[tensor])), pairs)


@pytest.mark.parametrize(
    ("attribute", "expected"),
    [
        ({"value": numpy_helper.from_array(VALUES)}, VALUES),
        ({"value_float": 2.5}, np.float32(2.5)),
        ({"value_floats": [1.0, 2.0]}, np.float32([1, 2])),
        ({"value_int": -4}, np.int64(-4)),
        ({"value_ints": [3, 4]}, np.int64([3, 4])),
        ({"sparse_value": sparse([0, 2, 4])}, np.float32([1.5, 0, -2, 0, 3, 0])),
    ],
)
def test_constant_nodes(command, attribute, expected):
    model = command.save(model_of(nodes=[helper.make_node("Constant", [], ["w"], **attribute)]))
    assert_weights(command, model, expected)
    assert "Constant" not in command.succeed("inspect", model).stdout


@pytest.mark.parametrize("indices", [[1, 3, 5], [[0, 1], [1, 0], [1, 2]]], ids=["flat", "coordinates"])
def test_sparse_initializer(command, indices):
    model = command.save(model_of(sparse_initializer=[sparse(indices)]))
    assert_weights(command, model, np.float32([0, 1.5, 0, -2, 0, 3]))


@pytest.mark.parametrize(
    ("tensors", "cause"),
    [
        ({"sparse_initializer": [sparse([1, 3, 6])]}, "outside"),
        ({"sparse_initializer": [sparse([[0, 0], [0, 3], [1, 1]])]}, "outside"),
        ({"sparse_initializer": [sparse([1, 2])]}, "cannot place"),
        ({"sparse_initializer": [sparse([1, 2, 3], [2**20, 2**20])]}, "2 GiB"),
        ({"initializer": [TensorProto(name="w", data_type=1, dims=[2**40], raw_data=b"1234")]}, "bytes, not 4"),
        ({"initializer": [TensorProto(name="w", data_type=1, dims=[-1])]}, "negative"),
        ({"initializer": [helper.make_tensor("w", TensorProto.STRING, [1], [b"text"])]}, "STRING"),
    ],
)
def test_bad_tensor_is_named(command, tensors, cause):
    message = command.refuse("convert", command.save(model_of(**tensors)), "-o", "model.hekla")
    assert 'initializer "w"' in message
    assert cause in message


@pytest.mark.parametrize("offset", [0, 3, 4096])
def test_external_data(command, offset):
    model = command.save(external("data/wéights 1.bin", offset=offset, length=12), "my models/model.onnx")
    (command.folder / "my models/data").mkdir()
    (command.folder / "my models/data/wéights 1.bin").write_bytes(bytes(offset) + VALUES.tobytes() + b"more")
    assert_weights(command, model, VALUES)


def test_external_data_in_a_hub_cache(command):
    command.save(external("model.onnx_data"), "blobs/aa")
    (command.folder / "blobs/bb").write_bytes(VALUES.tobytes())
    snapshot = command.folder / "snapshots/main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/aa")
    (snapshot / "model.onnx_data").symlink_to("../../blobs/bb")
    assert_weights(command, snapshot / "model.onnx", VALUES)


@pytest.mark.parametrize(
    "location", ["../other.bin", "a/../../other.bin", "{folder}/other.bin", "link", "up/other.bin"]
)
def test_external_data_stays_in_the_folder(command, location):
    model = command.save(external(location.format(folder=command.folder)), "models/model.onnx")
    (command.folder / "other.bin").write_bytes(VALUES.tobytes())
    (command.folder / "models/link").symlink_to("../other.bin")
    (command.folder / "models/up").symlink_to("..")
    assert "outside the model's folder" in command.refuse("inspect", model)


@pytest.mark.parametrize(
    ("contents", "entries", "cause"),
    [
        (None, {}, "w.bin"),
        (bytes(11), {}, "cut short"),
        (bytes(12), {"offset": 2**64 - 1}, "cut short"),
        (bytes(12), {"offset": -1}, "not a number"),
        (bytes(12), {"length": 8}, "length"),
        (LFS_POINTER, {}, "LFS"),
    ],
)
def test_bad_external_data(command, contents, entries, cause):
    if contents is not None:
        (command.folder / "w.bin").write_bytes(contents)
    assert cause in command.refuse("convert", command.save(external("w.bin", **entries)), "-o", "model.hekla")
