"""The Python package."""

import os
import subprocess
import sys
import threading
import time
import unittest
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
import onnx
import onnx.backend.test
import pytest
from numpy.testing import assert_array_equal

import hekla

EXAMPLES = Path(__file__).parents[2] / "examples/python"
X = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
NEGATE = "g (float[] x) => (float[] y) { y = Neg(x) }"
# Two hundred matmuls, each in a submission of its own.
SLOW = """g (float[256, 256] x) => (float[256, 256] y) <int64 n = {200}> {
    y = Loop(n, "", x) <body = b (int64 i, bool c, float[] a) => (bool d, float[] z) {
        d = Identity(c) z = MatMul(a, x)
    }>
}"""


def parse(graph):
    return onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 18]>' + graph)


@pytest.fixture(scope="module")
def device():
    return hekla.Device()


@pytest.fixture
def open_session(device):
    return lambda graph, **options: hekla.Session(parse(graph).SerializeToString(), device=device, **options)


class Foreign:
    """An array of some other library."""

    def __init__(self, array):
        self._array = array

    def __dlpack__(self, **options):
        return self._array.__dlpack__(**options)

    def __dlpack_device__(self):
        return self._array.__dlpack_device__()


def read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


ARRAYS = {
    "dense": X,
    "transposed": X.T,
    "reversed and strided": X[::-1, ::2, ::-3],
    "rows of a wider array": X[:, :, 1:3],
    "broadcast": np.broadcast_to(X[0, 0], (2, 3, 4)),
    "read-only": read_only(X),
    "big-endian": X.astype(">f4"),
    "unaligned": np.frombuffer(b"." + X.tobytes(), np.float32, offset=1),
    "a field of records": np.rec.fromarrays([X, X.astype(np.int8)])["f0"],
    "rank 0": X[1, 1, 1, ...],
    "scalar": np.float32(3),
    "empty": X[:, :0],
    "list": X.tolist(),
    **{
        np.dtype(kind).name: X.astype(kind)
        for kind in (np.float16, np.float64, np.longdouble, np.int8, np.uint64, bool, ml_dtypes.bfloat16)
    },
}


@pytest.mark.parametrize("name", ARRAYS)
def test_any_array_that_numpy_describes(open_session, name):
    y = open_session(NEGATE).run({"x": ARRAYS[name]})["y"]
    assert_array_equal(y, -np.asarray(ARRAYS[name], np.float32), strict=True)


@pytest.mark.parametrize("name", ["dense", "transposed", "reversed and strided", "float16"])
def test_any_array_that_dlpack_describes(open_session, name):
    assert_array_equal(open_session(NEGATE).run({"x": Foreign(ARRAYS[name])})["y"], -ARRAYS[name])


def test_an_array_on_another_device_is_asked_for_a_copy(open_session, monkeypatch):
    class OnGpu(Foreign):
        def __dlpack__(self, *, dl_device=None, **options):
            assert dl_device == (1, 0)
            return self._array.__dlpack__()

        def __dlpack_device__(self):
            return 2, 0

    # As in NumPy 2.0, which has no keywords here.
    from_dlpack = np.from_dlpack
    monkeypatch.setattr(np, "from_dlpack", lambda array, /: from_dlpack(array))
    assert_array_equal(open_session(NEGATE).run({"x": OnGpu(X)})["y"], -X)


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        ({}, '"x" is missing'),
        ({"x": [1, 2], "z": [1]}, 'no input "z"'),
        ({"x": [1, 2, 3]}, r"shape \[3\]"),
        ({"x": [1.5, 2]}, "would change its values"),
        ({"x": [2**40, 2]}, "would change its values"),
        ({"x": ["a", "b"]}, 'input "x"'),
        ({"x": None}, 'input "x"'),
        ({"x": np.zeros(2, np.complex64)}, 'input "x"'),
    ],
)
def test_bad_input_is_named(open_session, inputs, cause):
    with pytest.raises(hekla.Error, match=cause):
        open_session("g (int32[2] x) => (int32[2] y) { y = Neg(x) }").run(inputs)


@pytest.mark.parametrize(("given", "declared", "x"), [("int64", "float", 2**24 + 1), ("float", "int8", -300.0)])
def test_an_output_is_converted_to_its_declared_type_unless_a_value_would_change(open_session, given, declared, x):
    session = open_session(f"g ({given}[1] x) => ({declared}[1] y) {{ y = Neg(x) }}")
    assert session.run({"x": [3]})["y"].tolist() == [-3]
    with pytest.raises(hekla.Error, match=r'output "y" .* would change its values'):
        session.run({"x": [x]})


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("g (float x) => (float y) { y = Unheard(x) }", "Unheard is not supported"),
        ("g (string x) => (string y) { y = Identity(x) }", "lacks the element type STRING"),
    ],
)
def test_an_unsupported_model_has_an_error_of_its_own(open_session, graph, cause):
    with pytest.raises(hekla.UnsupportedError, match=cause):
        open_session(graph)


@pytest.mark.parametrize(
    ("x", "declared", "exact"),
    [
        (np.int64(2**63 - 1), "float", False),
        (np.int64(2**53 + 1), "double", False),
        (np.float64(2**63), "int64", False),
        (np.float64(2**64), "uint64", False),
        (np.int64(-1), "uint64", False),
        (np.float32(-1e5), "float16", False),
        (np.float64(1e39), "float", False),
        (np.float32(65504), "float16", True),
        (np.float64(2**63), "uint64", True),
        (np.float64(-(2**63)), "int64", True),
        (np.uint64(2**63 - 1), "int64", True),
    ],
)
def test_conversions_at_the_ends_of_a_range(open_session, x, declared, exact):
    session = open_session(f"g ({declared} x) => ({declared} y) {{ y = Identity(x) }}")
    if exact:
        assert int(session.run({"x": x})["y"]) == int(x)
    else:
        with pytest.raises(hekla.Error, match="would change"):
            session.run({"x": x})


def test_bad_options(open_session):
    with pytest.raises(ValueError, match="precision must be one of model, fp32, fp16, not 'int8'"):
        open_session(NEGATE, precision="int8")
    with pytest.raises(hekla.Error, match=r"absent\.onnx"):
        hekla.Session("absent.onnx")
    with pytest.raises(hekla.Error, match="no node's name matches"):
        open_session(NEGATE, keep_fp32="nowhere")


def test_every_form_of_a_model(command, device):
    model = command.save("g (float[batch, 3, ?] x) => (float[] y) { y = Neg(x) }", "modèle.onnx")
    command.succeed("convert", model, "-o", "m.HEKLA")
    for path in (command.folder / model, command.folder / "m.HEKLA"):
        for source in (path, str(path), path.read_bytes()):
            session = hekla.Session(source, device=device)
            assert (session.inputs, session.outputs) == (
                [("x", "float32", ("batch", 3, None))],
                [("y", "float32", None)],
            )
            assert_array_equal(session.run({"x": X})["y"], -X)
    assert device.info == hekla.list_devices()[0]


@pytest.mark.parametrize("size", [3, 30_000])
def test_outputs_are_the_callers_own(open_session, size):
    session = open_session(
        "g (float[n] x) => (float[n] y, float[n] again, int64[1] a) { y = Neg(x) again = Identity(y) a = Shape(x) }"
    )
    x = session.allocate([size])
    kept = []
    for value in range(5):
        x[:] = value
        outputs = session.run({"x": x})
        assert (list(outputs), outputs["a"][0]) == (["y", "again", "a"], size)
        outputs["again"][:] = outputs["a"][:] = 7
        kept.append(outputs["y"])
    del session
    assert [set(y) for y in kept] == [{-value} for value in range(5)]


def test_a_small_output_does_not_hold_the_memory_of_a_large_one(open_session):
    session = open_session("""g (float[n, 400] x) => (float[] all, float[] rows, float[] best) <int64[1] last = {1}> {
        all = Neg(x) rows = ReduceMax(x, last) best = ReduceMax(x)
    }""")
    places, kept = set(), []
    for _ in range(4):
        outputs = session.run({"x": np.ones((5000, 400), np.float32)})
        places.add(outputs.pop("all").ctypes.data)
        kept.append(outputs)
    assert len(places) == 1


def test_an_input_with_a_default_and_an_output_without_a_type(open_session):
    session = open_session("g (float[2] x, float gain = {2}) => (y) { y = Mul(x, gain) }", precision="fp16")
    assert (session.optional_inputs, session.outputs) == ([("gain", "float32", ())], [("y", "undefined", None)])
    assert_array_equal(session.run({"x": [1, 2], "gain": 3})["y"], np.float32([3, 6]), strict=True)
    assert session.run({"x": [1, 2]})["y"].tolist() == [2, 4]


def test_sessions_share_the_device_that_they_name_until_it_is_lost():
    model = parse(NEGATE).SerializeToString()
    first = hekla.Session(model)
    assert hekla.Session(model).device is first.device
    assert hekla.Session(model, device="reference").device is not first.device

    first._native = mock.Mock(**{"run.side_effect": hekla.DeviceLostError})
    with pytest.raises(hekla.DeviceLostError):
        first.run({"x": X})
    later = hekla.Session(model)
    assert later.device is not first.device
    assert_array_equal(later.run({"x": X})["y"], -X)


def test_state(open_session):
    session = open_session(
        "g (float[2] x, float[2] sum) => (float[2] next, float[2] y) { next = Add(x, sum) y = Neg(next) }"
    )
    session.bind("next", "sum", [10, 20])
    session.state()["sum"][:] = 0
    assert [session.run({"x": [1, 2]})["y"].tolist() for _ in range(2)] == [[-11, -22], [-12, -24]]
    assert session.state()["sum"].tolist() == [12, 24]
    session.reset_state()
    assert session.state()["sum"].tolist() == [10, 20]


def test_a_clone_shares_plans_and_has_its_own_state(open_session):
    session = open_session(
        "g (float[2] x, float[2] sum) => (float[2] next, float[2] y) { next = Add(x, sum) y = Neg(next) }"
    )
    session.bind("next", "sum", [10, 20])
    session.run({"x": [1, 2]})
    plans, clones = session.statistics().plans, [session.clone() for _ in range(4)]

    def last_of_many(step):
        return [clones[step].run({"x": [step, 0]})["y"].tolist() for _ in range(20)][-1]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(last_of_many, range(4))) == [[-10 - 20 * step, -20] for step in range(4)]
    assert session.state()["sum"].tolist() == [11, 22]
    del session
    assert clones[0].run({"x": [1, 1]})["y"].tolist() == [-11, -21]
    assert clones[0].statistics().plans == plans


def test_only_the_named_outputs_are_computed(open_session):
    session = open_session("""g (float[2] x, int64 i) => (float picked, float[2] y, float[2] z) {
        picked = Gather(x, i) y = Neg(x) z = Add(x, x)
    }""")
    inputs = {"x": [1, 2], "i": 5}
    assert [(name, y.tolist()) for name, y in session.run(inputs, ["z", "y"]).items()] == [
        ("z", [2, 4]),
        ("y", [-1, -2]),
    ]
    assert list(session.run(inputs, "y")) == ["y"]
    assert session.run(inputs, []) == {}
    with pytest.raises(hekla.Error, match="out of range"):
        session.run(inputs)
    with pytest.raises(hekla.Error, match='no output "absent"'):
        session.run(inputs, ["absent"])


def test_a_session_that_plans_for_every_run_warns_once(open_session):
    session = open_session("g (float[n] x, int64[1] k) => (float[] y, int64[] places) { y, places = TopK(x, k) }")
    with pytest.warns(hekla.PerformanceWarning, match=r"\(TopK\)") as caught:
        sizes = [session.run({"x": np.arange(30), "k": [k]})["y"].size for k in range(1, 21)]
    assert sizes == list(range(1, 21))
    assert [warning.filename for warning in caught] == [__file__]


def test_statistics(open_session):
    session = open_session("g (float[n, 2] x) => (float[] y) <float[2, 2] w = {1, 2, 3, 4}> { y = MatMul(x, w) }")
    assert session.statistics() == (0, 0, None, 0, 0, 0, 0, 0, 0)
    for _ in range(2):
        session.run({"x": np.ones((5, 2))})
    statistics = session.statistics()
    assert (statistics.submits, statistics.plans, statistics.state_copies, statistics.image_tensors) == (1, 1, 0, 0)
    assert statistics.dispatches >= 1
    assert statistics.weight_bytes >= 16
    assert statistics.activation_bytes >= statistics.live_bytes > 0
    assert 0 < statistics.device_seconds < 10


def test_another_thread_runs_meanwhile_and_can_cancel(open_session):
    session = open_session(SLOW, submission_seconds=1e-6)
    inputs = {"x": np.eye(256)}
    done = threading.Event()

    def keep_cancelling():
        while not done.is_set():
            session.cancel()
            time.sleep(0.001)

    # With so long an interval, the other thread gets the GIL only if the run gives it up.
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    thread = threading.Thread(target=keep_cancelling)
    thread.start()
    try:
        with pytest.raises(hekla.CancelledError):
            session.run(inputs)
    finally:
        done.set()
        thread.join()
        sys.setswitchinterval(interval)
    assert_array_equal(session.run(inputs)["y"], inputs["x"])


def python(command, *arguments, **variables):
    return subprocess.run(
        [sys.executable, *arguments],
        cwd=command.folder,
        env=os.environ | variables,
        capture_output=True,
        text=True,
        check=False,
    )


def test_objects_may_live_until_the_interpreter_ends(command):
    command.save(NEGATE)
    script = """import hekla, numpy, sys
device = hekla.Device()
session = hekla.Session("model.onnx", device=device)
cycle = [device, session, session.run({"x": numpy.ones(9999)}), session.allocate([9])]
cycle.append(cycle)
sys.kept = hekla.Session("model.onnx").run({"x": numpy.ones(9999)})"""
    result = python(command, "-c", script)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("size", ["9", "next(sizes)"])
def test_a_daemon_thread_may_be_running_when_the_interpreter_ends(command, size):
    command.save(NEGATE)
    script = f"""import hekla, itertools, numpy, threading
sizes, started = itertools.count(1), threading.Event()
def work():
    session = hekla.Session("model.onnx")
    started.set()
    while True:
        session.run({{"x": numpy.ones({size})}})
threading.Thread(target=work, daemon=True).start()
started.wait()"""
    # With an empty cache, the thread is in the shader compiler at that moment.
    result = python(command, "-c", script, HEKLA_CACHE_DIR=str(command.folder / "cache"))
    assert (result.returncode, result.stderr) == (0, "")


def test_without_a_driver_the_message_says_what_to_install(command):
    result = python(command, "-c", f"import hekla; hekla.Session({command.save(NEGATE)!r})", VK_DRIVER_FILES="/nowhere")
    assert "install your GPU's Vulkan driver" in result.stderr


@pytest.mark.parametrize(
    ("example", "printed"),
    [("run_model", "{'y': [-1.0, 2.0]}\n[[-1.0, 2.0]]\n"), ("run_in_onnxruntime", "[-1.0, 2.0]\n[[-1.0, 2.0]]\n")],
)
def test_example(command, example, printed):
    np.save(command.folder / "x.npy", np.float32([1, -2]))
    result = python(
        command,
        EXAMPLES / f"{example}.py",
        command.save("g (float[2] x) => (float[2] y) { y = Neg(x) }"),
        "x.npy",
        HEKLA_SOFTWARE_DEVICES="1",
    )
    assert (result.stdout, result.returncode) == (printed, 0), result.stderr


def test_backend():
    model = parse("g (float[2] a, float[2] b) => (float[2] sum, float[2] less) { sum = Add(a, b) less = Sub(a, b) }")
    a, b = np.float32([[1, 2], [3, 5]])
    assert hekla.backend.is_compatible(model)
    assert not hekla.backend.is_compatible(parse("g (float[2] x) => (float[2] y) { y = Unheard(x) }"))
    assert hekla.backend.supports_device("CPU")
    assert hekla.backend.prepare(model).session.device is hekla.backend.prepare(model).session.device
    assert hekla.backend.run_model(model, {"b": b, "a": a})["less"].tolist() == [-2, -3]
    assert hekla.backend.run_node(onnx.helper.make_node("Greater", ["a", "b"], ["y"]), [b, a])[0].tolist() == [
        True,
        True,
    ]


def test_backend_passes_a_part_of_onnx_s_own_suite():
    suite = onnx.backend.test.BackendTest(hekla.backend, __name__).include(
        "^test_(softmax_axis_1|split_zero_size_splits_opset18|if|loop11)_cpu$"
    )
    result = unittest.TestResult()
    suite.test_suite.run(result)
    assert result.wasSuccessful(), result.errors + result.failures
    assert result.testsRun - len(result.skipped) == 4


def test_four_bit_integers_come_in_any_integer_type_and_leave_as_bytes():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g (int4[3] x) => (int4[3] y, uint4[3] z) { y = Identity(x) z = Cast<to = 21>(x) }""")
    session = hekla.Session(model.SerializeToString())
    assert [info.dtype for info in session.outputs] == ["int4", "uint4"]
    for kind in (ml_dtypes.int4, np.int64):
        outputs = session.run({"x": np.array([-8, 7, -1], kind)})
        np.testing.assert_array_equal(outputs["y"], np.int8([-8, 7, -1]), strict=True)
        np.testing.assert_array_equal(outputs["z"], np.uint8([8, 7, 15]), strict=True)
