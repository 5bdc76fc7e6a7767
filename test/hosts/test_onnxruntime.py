"""The execution provider, in ONNX Runtime."""

import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import onnxruntime
import pytest
from residual_network import resnet50

import hekla
from zoo.accuracy import expected_outputs, relative_error, run_session, session_options
from zoo.inputs import images

PROVIDER = "HeklaExecutionProvider"
CPU = "CPUExecutionProvider"
X = {"x": np.random.default_rng(0).standard_normal((4, 4), np.float32)}


@pytest.fixture(scope="session")
def devices():
    with mock.patch.dict(os.environ, HEKLA_SOFTWARE_DEVICES="1"):
        onnxruntime.register_execution_provider_library("any name at all", hekla.onnxruntime.get_library_path())
    return [device for device in onnxruntime.get_ep_devices() if device.ep_name in hekla.onnxruntime.get_ep_names()]


@pytest.fixture
def provided(devices, tmp_path):
    def open_session(model, *, whole=True, threads=None, severity=3, entries=(), **settings):
        options = session_options()
        options.intra_op_num_threads = threads or options.intra_op_num_threads
        options.log_severity_level = severity
        for entry in entries:
            options.add_session_config_entry(*entry)
        options.add_provider_for_devices(devices, settings)
        options.add_session_config_entry("session.disable_cpu_ep_fallback", "1" if whole else "0")
        options.enable_profiling = True
        options.profile_file_prefix = str(tmp_path / "profile")
        session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
        session.disable_fallback()
        return session

    return open_session


def check(session, model, inputs, providers, tolerance=1e-4):
    """`providers` are those of the model's nodes that ran, in order."""
    assert relative_error(run_session(session, inputs), expected_outputs(model, inputs)) <= tolerance
    events = json.loads(Path(session.end_profiling()).read_text())
    nodes = [event["args"] for event in events if event["name"].endswith("_kernel_time")]
    assert [node["provider"] for node in nodes if not node["op_name"].startswith("Memcpy")] == providers


def serialized(graph):
    return onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 18, "ai.onnx.ml": 3]>' + graph
    ).SerializeToString()


def test_each_vulkan_device_is_offered(devices):
    assert [device.device.metadata["Description"] for device in devices] == [info.name for info in hekla.list_devices()]


def test_discrete_gpus_are_marked(devices):
    marked = [device.device.metadata.get("Discrete") == "1" for device in devices]
    assert marked == [info.kind == "discrete_gpu" for info in hekla.list_devices()]


def test_a_software_driver_is_offered_only_on_request():
    script = """import hekla, onnxruntime
onnxruntime.register_execution_provider_library("hekla", hekla.onnxruntime.get_library_path())
print(sum("Hekla" in device.ep_name for device in onnxruntime.get_ep_devices()))"""
    offered = subprocess.check_output([sys.executable, "-c", script], env=os.environ | {"HEKLA_SOFTWARE_DEVICES": "0"})
    assert int(offered) == sum(info.kind != "cpu" for info in hekla.list_devices())


def test_sessions_share_a_device(provided):
    """A driver has threads for each device."""
    sessions, held = [], []
    for _ in range(6):
        sessions.append(provided(serialized("g (float[4, 4] x) => (float[4, 4] y) { y = Neg(x) }"), threads=1))
        held.append(len(list(Path("/proc/self/task").iterdir())))
    assert held[-1] - held[0] < 5


def test_resnet50_runs_wholly_inside(provided):
    model = resnet50().SerializeToString()
    check(provided(model), model, images(1, 224, 224), [PROVIDER])


def test_a_model_with_an_unsupported_node_runs_split(provided):
    model = serialized("""g (float[4, 4] x) => (float[4, 4] y, float[4, 4] aside) <float[4] w = {1, 2, 3, 4}> {
        a = Mul(x, w) b = Tanh(a) c = ai.onnx.ml.Normalizer<norm = "L2">(b) aside = Exp(x) d = Add(c, a) y = Mul(d, w)
    }""")
    check(provided(model, whole=False), model, X, [PROVIDER, CPU, PROVIDER])
    with pytest.raises(Exception, match="fallback"):
        provided(model)


def test_doubles_are_left_to_the_runtime(provided):
    model = serialized("g (double[4, 4] x) => (double[4, 4] y) { y = Mul(x, x) }")
    check(provided(model, whole=False), model, {"x": X["x"].astype(np.float64)}, [CPU], 0)


def test_subgraphs_optional_inputs_and_attributes_of_every_kind(provided):
    model = serialized("""g (float[4, 4] x, int64 n) => (float[4, 4] y, float[?, 4, 4] rows, int64[?, ?] places)
    <float top = {0.5}> {
        shape = Shape(x)
        filled = ConstantOfShape<value = float[1] {3}>(shape)
        y, same, rows = Loop(n, "", filled, x) <body = b (int64 i, bool c, float[4, 4] a, float[4, 4] kept)
        => (bool d, float[4, 4] z, float[4, 4] again, float[4, 4] row) {
            d = Identity(c) again = Identity(kept) clipped = Clip(x, "", top) turned = Transpose<perm = [1, 0]>(a)
            z = Einsum<equation = "ij,jk->ik">(turned, clipped) row = LeakyRelu<alpha = 0.3>(z)
        }>
        positive = Relu(x) places = NonZero(positive)
    }""")
    check(provided(model), model, X | {"n": np.array(3)}, [PROVIDER])


def branch_on(value):
    return f"""If(c) <then_branch = t () => (float[4, 4] p) {{ p = Mul({value}, w) }},
                      else_branch = e () => (float[4, 4] q) {{ q = Neg({value}) }}>"""


@pytest.mark.parametrize(
    ("body", "providers"),
    [
        (f"y = {branch_on('x')}", [PROVIDER, CPU]),
        (f"a = Tanh(x) z = {branch_on('a')} y = Add(z, x)", [PROVIDER, PROVIDER, CPU, PROVIDER]),
        (f'a = ai.onnx.ml.Normalizer<norm = "L2">(x) y = {branch_on("a")}', [CPU, PROVIDER, CPU]),
    ],
    ids=["input", "computed", "computed-by-the-runtime"],
)
def test_a_branch_that_reads_values_from_outside_has_its_body_claimed(provided, body, providers):
    model = serialized(f"g (float[4, 4] x, bool c) => (float[4, 4] y) <float[4] w = {{1, 2, 3, 4}}> {{ {body} }}")
    check(provided(model, whole=False), model, X | {"c": np.array(True)}, providers)


def test_a_loop_reads_a_value_from_outside_and_a_branch_within_it_reads_the_loops(provided):
    model = serialized(f"""g (float[4, 4] x, int64 n) => (float[4, 4] y) <float[4] w = {{1, 2, 3, 4}}> {{
        y = Loop(n, "", x) <body = b (int64 i, bool c, float[4, 4] a) => (bool d, float[4, 4] z) {{
            d = Identity(c) chosen = {branch_on("a")} z = Add(chosen, x)
        }}>
    }}""")
    inputs = X | {"n": np.array(3)}
    assert relative_error(run_session(provided(model, whole=False), inputs), expected_outputs(model, inputs)) <= 1e-4


def test_doubles_within_a_loop_are_left_to_the_runtime(provided):
    model = serialized("""g (int64[1] x, int64 n) => (int64[1] y) {
        y = Loop(n, "", x) <body = b (int64 i, bool c, int64[1] a) => (bool d, int64[1] z) {
            d = Identity(c) wide = Cast<to = 11>(a) sum = Add(wide, wide) z = Cast<to = 7>(sum)
        }>
    }""")
    (y,) = provided(model, whole=False).run(None, {"x": np.array([2**24 + 1]), "n": np.array(1)})
    assert y.tolist() == [2**25 + 2]


def test_precision_is_an_option(provided):
    """Without cooperative matrices, only what is stored between two matmuls is rounded."""
    model = serialized("g (float[4, 4] x) => (float[4, 4] y) { a = MatMul(x, x) b = Tanh(a) y = MatMul(b, x) }")
    assert 1e-5 < relative_error(run_session(provided(model, precision="fp16"), X), expected_outputs(model, X)) < 1e-2
    with pytest.raises(Exception, match="must be model, fp32 or fp16"):
        provided(model, precision="int8")


def test_nodes_can_be_kept_in_fp32(provided):
    model = serialized("""g (float[4, 4] x) => (float[4, 4] y) {
        first = Tanh(x) split = ai.onnx.ml.Scaler<scale = [1.0], offset = [0.0]>(first)
        [exact_matmul] a = MatMul(split, x) [exact_softmax] y = Softmax(a)
    }""")
    session = provided(model, whole=False, precision="fp16", keep_fp32="^exact")
    assert relative_error(run_session(session, X), expected_outputs(model, X)) < 1e-5
    with pytest.raises(Exception, match="matches the name of no node"):
        provided(model, whole=False, keep_fp32="nowhere").run(None, X)
    with pytest.raises(Exception, match="not a regular expression"):
        provided(model, whole=False, keep_fp32="(")


def test_what_the_provider_cannot_do_is_refused(provided):
    model = serialized("g (float[4, 4] x) => (float[4, 4] y) { y = Neg(x) }")
    with pytest.raises(Exception, match="there is no option `precison`"):
        provided(model, precison="fp16")
    with pytest.raises(Exception, match="`memory_limit` must be a number of bytes above zero, not 2GiB"):
        provided(model, memory_limit="2GiB")
    with pytest.raises(Exception, match="the memory limit is 8 bytes"):
        provided(model, memory_limit="8").run(None, X)
    with pytest.raises(Exception, match=r"`ep\.context_enable` is not supported"):
        provided(model, entries=[("ep.context_enable", "1")])


def test_planning_for_every_run_is_logged(provided, capfd):
    session = provided(
        serialized("g (float[30] x, int64[1] k) => (float[?] y, int64[?] i) { y, i = TopK(x, k) }"), severity=2
    )
    for k in range(1, 12):
        session.run(None, {"x": np.arange(30, dtype=np.float32), "k": np.array([k])})
    [line] = [line for line in capfd.readouterr().err.splitlines() if "needed a new plan" in line]
    assert "W:onnxruntime" in line


def test_an_input_with_a_default(provided):
    session = provided(serialized("g (float[4, 4] x, float gain = {2}) => (float[4, 4] y) { y = Mul(x, gain) }"))
    for given, gain in (({}, 2), ({"gain": np.array(3, np.float32)}, 3), ({}, 2)):
        assert (session.run(None, X | given)[0] == gain * X["x"]).all()


def test_runs_from_many_threads_and_after_an_error(provided):
    session = provided(serialized("g (int64[n] i) => (float[n] y) <float[3] w = {1, 2, 3}> { y = Gather(w, i) }"))
    with pytest.raises(Exception, match="out of range"):
        session.run(None, {"i": np.array([3])})
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda run: session.run(None, {"i": np.full(run % 5, run % 3)})[0].tolist(), range(200))
    assert list(results) == [[run % 3 + 1] * (run % 5) for run in range(200)]


def test_four_bit_weights_run_in_the_provider(provided):
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 21]>
        g (float[4, 4] x) => (float[4, 3] y) <float[3] scales = {0.5, 1, 2}> {
            w = DequantizeLinear(codes, scales)
            y = MatMul(x, w)
        }""")
    model.graph.initializer.append(onnx.helper.make_tensor("codes", onnx.TensorProto.INT4, [4, 3], range(-8, 4)))
    wanted = X["x"] @ (np.arange(-8, 4).reshape(4, 3) * [0.5, 1, 2])
    np.testing.assert_allclose(provided(model.SerializeToString()).run(None, X)[0], wanted, rtol=1e-5)


@pytest.mark.parametrize("size", [0, 3, 20_000, 600_000])
def test_bound_tensors_stay_on_the_device_between_runs_and_sessions(provided, size):
    grow = provided(serialized("g (float[n] x, float[m] more) => (float[?] y) { y = Concat<axis = 0>(x, more) }"))
    negate = provided(serialized("g (float[n] x) => (float[n] y) { y = Neg(x) }"))

    def run(session, x, **on_host):
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", x)
        for name, array in on_host.items():
            binding.bind_cpu_input(name, array)
        binding.bind_output("y", "gpu")
        session.run_with_iobinding(binding)
        assert binding.get_outputs()[0].device_name() != "cpu"
        return binding

    wanted = np.arange(size, dtype=np.float32)
    x, held = onnxruntime.OrtValue.ortvalue_from_numpy(wanted), []
    for count in (0, 1, 2):
        more = np.ones(count, np.float32)
        wanted = -np.append(wanted, more)
        held.append(run(grow, x, more=more))
        held.append(run(negate, held[-1].get_outputs()[0]))
        x = held[-1].get_outputs()[0]
        np.testing.assert_array_equal(held[-1].copy_outputs_to_cpu()[0], wanted)


def test_a_node_that_only_its_rule_refuses_is_left_to_the_runtime(provided):
    """Between the two multiplications, tensors have more axes than Hekla's limit."""
    model = serialized(f"""g (float[n] x) => (float[n] y) <int64[32] axes = {{{", ".join(map(str, range(32)))}}}> {{
        a = Mul(x, x) b = Unsqueeze(a, axes) c = Softmax(b) d = Squeeze(c, axes) y = Mul(d, x)
    }}""")
    check(provided(model, whole=False), model, {"x": X["x"][0]}, [PROVIDER, CPU, CPU, CPU, PROVIDER])


def test_the_provider_is_chosen_by_its_name(devices):
    model = serialized("g (float[4, 4] x) => (float[4, 4] y) { y = Neg(x) }")
    session = onnxruntime.InferenceSession(model, providers=[PROVIDER], enable_fallback=False)
    assert session.get_providers()[0] == PROVIDER
    assert (session.run(None, X)[0] == -X["x"]).all()
    with pytest.raises(Exception, match="must be model, fp32 or fp16"):
        onnxruntime.InferenceSession(model, providers=[(PROVIDER, {"precision": "int8"})], enable_fallback=False)


def test_a_tensor_past_the_devices_memory_is_an_error(devices):
    with pytest.raises(Exception, match="cannot allocate"):
        onnxruntime.OrtValue.ortvalue_from_shape_and_type([1 << 40], np.float32, "gpu", 0)
