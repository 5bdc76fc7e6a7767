"""Graphs as exporters really write them, and ones that cannot be right."""

import itertools
import os

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

X = np.float32([-1, 2])
OPSETS = '<ir_version: 10, opset_import: ["": 18, "local": 1]>'
FUNCTION = '<domain: "local", opset_import: ["": 14, "local": 1]>'


def test_unsorted_nodes(command):
    model = command.save("g (float[2] x) => (float[2] y) { y = Add(b, a) b = Add(a, x) a = Relu(x) }")
    assert_array_equal(command.outputs(model, x=X)["y"], [-1, 6])


def test_a_node_waits_for_what_its_subgraphs_capture(command):
    model = command.save("""g (float[2] x, bool c) => (float[2] y) {
        y = If(c) <then_branch = t () => (r) {
                       r = If(c) <then_branch = u () => (p) { p = Identity(a) },
                                  else_branch = v () => (q) { q = Identity(x) }> },
                   else_branch = e () => (b) { }>
        a = Relu(x)
        b = Add(x, x)
    }""")
    assert "2  If" in command.succeed("inspect", model).stdout


def test_cycle_is_named_without_the_nodes_that_hang_from_it(command):
    model = command.save("g (float[2] x) => (float[2] y) { y = Relu(a) a = Add(x, b) b = Neg(a) }")
    message = command.refuse("inspect", model)
    assert 'cycle: node "a" (Add) needs node "b" (Neg), which needs node "a" (Add)' in message
    assert "Relu" not in message


@pytest.mark.parametrize("converted", [False, True], ids=["onnx", "hekla"])
def test_initializer_listed_as_input_is_a_default(command, converted):
    model = command.save("g (float[2] x, float[2] bias = {1, 2}) => (float[2] y) { y = Add(x, bias) }")
    if converted:
        command.succeed("convert", model, "-o", model := "model.hekla")
    assert "optional inputs\n  bias  float32 [2]\n" in command.succeed("inspect", model).stdout
    assert_array_equal(command.outputs(model, x=X)["y"], [0, 4])
    assert_array_equal(command.outputs(model, x=X, bias=np.float32([10, 20]))["y"], [9, 22])
    command.succeed("bench", model, "-i", "inputs.npz", "--runs", "1", "--warmup", "0")
    command.succeed("compare", model, "-i", "inputs.npz")


def test_of_two_initializers_with_one_name_the_later_counts(command):
    model = command.save("g (float[2] x) => (float[2] y) <float w = {1}, float w = {3}> { y = Mul(x, w) }")
    assert_array_equal(command.outputs(model, x=X)["y"], 3 * X)


@pytest.mark.parametrize("converted", [False, True], ids=["onnx", "hekla"])
def test_an_output_without_a_type_has_that_of_its_node(command, converted):
    model = command.save("g (float[2] x) => (y, place) { y = Neg(x) place = ArgMax(x) }")
    if converted:
        command.succeed("convert", model, "-o", model := "model.hekla")
    outputs = command.outputs(model, x=X)
    assert_array_equal(outputs["y"], -X, strict=True)
    assert_array_equal(outputs["place"], np.int64([1]), strict=True)


def test_long_name_of_the_default_domain(command):
    model = command.save(
        '<ir_version: 10, opset_import: ["ai.onnx": 18]> g (float[2] x) => (float[2] y) { y = ai.onnx.Relu(x) }'
    )
    assert_array_equal(command.outputs(model, x=X)["y"], [0, 2])


def test_subgraph_values_may_be_sequences_or_untyped(command):
    model = command.save("""g (int64 n, float[2] x) => (float[N] y) {
        empty = SequenceEmpty()
        all = Loop(n, "", empty) <body = b (i, c, seq(float[2]) s) => (c, seq(float[2]) t) { t = SequenceInsert(s, x) }>
        y = ConcatFromSequence<axis = 0>(all)
    }""")
    command.succeed("convert", model, "-o", "model.hekla")
    assert "SequenceInsert" in command.succeed("inspect", "model.hekla").stdout


@pytest.mark.parametrize("converted", [False, True], ids=["onnx", "hekla"])
def test_functions_are_inlined(command, converted):
    model = command.save(f"""{OPSETS}
        g (float[2] x) => (float[2] t, float[2] y, float[2] same) {{
            t = local.Shift<by = 10.0>(x)
            y, same = local.Twice(t)
        }}
        {FUNCTION} Shift <by: float = 1.0> (x) => (y) {{ t = Constant<value_float: float = @by>() y = Add(x, t) }}
        {FUNCTION} Twice <by> (x) => (y, x) {{ t = local.Shift<by: float = @by>(x) y = local.Shift<by = 100.0>(t) }}
    """)
    if converted:
        command.succeed("convert", model, "-o", model := "model.hekla")
    outputs = command.outputs(model, x=X)
    assert_array_equal([outputs["t"], outputs["y"], outputs["same"]], [X + 10, X + 111, X + 10])
    assert "opsets\n  ai.onnx 14\n" in command.succeed("inspect", model).stdout


def test_function_may_branch_and_lose_optional_values(command):
    model = command.save(f"""{OPSETS}
        g (float[2] a, bool b) => (float[2] z) {{ "", z = local.Choose(b, a) }}
        {FUNCTION} Choose (c, x, low) => (first, y) {{
            first = Clip(x, low)
            y = If(c) <then_branch = t () => (p) {{ p = Relu(first) }}, else_branch = e () => (q) {{ q = Neg(x) }}>
        }}
    """)
    assert "operators (4 nodes)" in command.succeed("inspect", model).stdout


def test_recursive_function(command):
    model = command.save(f"""{OPSETS} g (float x) => (float y) {{ y = local.Again(x) }}
        {FUNCTION} Again (x) => (y) {{ y = local.Again(x) }}""")
    assert '"Again" calls itself' in command.refuse("inspect", model)


@pytest.mark.parametrize(
    ("graph", "cause"),
    [
        ("(string[2] x) => (float y) { y = Relu(x) }", 'element type STRING:\n    input "x"'),
        ("(float x) => (complex64 y) { y = Relu(x) }", 'element type COMPLEX64:\n    output "y"'),
        ("(seq(float) x) => (float y) { y = Relu(x) }", 'not sequences, optionals or maps:\n    input "x"'),
        ("(x) => (float y) { y = Relu(x) }", 'input "x" declares no type'),
        ("(float x) => (float y) { y = Relu(absent) }", 'reads "absent"'),
        ("(float x) => (float y) { y = Relu(x) y = Neg(x) }", 'writes "y"'),
        ("(float x) => (float y) { z = Relu(x) }", 'output "y"'),
        ("(float x) => (float y) { y = other.Own(x) }", 'no opset for the domain of node "y" (other.Own)'),
        ('(float x) => (float y) { y = Constant<value_string = "a">() }', 'node "y" (Constant)'),
    ],
)
def test_refusal_names_the_cause(command, graph, cause):
    message = command.refuse("convert", command.save("g " + graph), "-o", "model.hekla")
    assert "model.onnx" in message
    assert cause in message


def test_names_stay_text(command):
    """Each would end or change a shader, or a format string, that it was put into."""
    names = ["/a/b:0", '"*/\n#error\n', "{} {0} %s%n", "OPERAND main", "é\\"]
    nodes = [onnx.helper.make_node("Softmax", [a], [b], name=b) for a, b in itertools.pairwise(names)]
    x, y = (
        onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [names[2]]) for name in (names[0], names[-1])
    )
    model = onnx.helper.make_model(
        onnx.helper.make_graph(nodes, names[1], [x], [y]), opset_imports=[onnx.helper.make_opsetid("", 18)]
    )
    np.save(command.folder / "x.npy", np.zeros(4))
    result = command.call(
        "run", command.save(model), "-i", "/a/b:0=x.npy", "-o", "y.npz", env=os.environ | {"HEKLA_VALIDATE": "1"}
    )
    assert result.returncode == 0, result.stderr
    assert np.load(command.folder / "y.npz")[names[-1]].tolist() == [0.25] * 4
