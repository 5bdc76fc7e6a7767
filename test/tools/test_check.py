"""`hekla check`, and the same list from the commands that run a model."""

import onnx

FAULTY = """
g (float[1, 2, 2] x, float[2] s, int64[6] pads, bool on) => (float[] y) {
  a = Odd(x)
  b = If<then_branch = t () => (float[] inner) { inner = Odd(a) },
         else_branch = e () => (float[] z) { z = Relu(a) }>(on)
  text = Cast<to = 8>(b)
  padded = Pad<mode = "mirror">(x, pads)
  c = Resize<mode = "lanczos", nearest_mode = "up">(padded)
  y, mean = BatchNormalization(c, s, s, s, s)
}"""

LIST = """hekla: the model cannot run:
  Hekla lacks the element type STRING:
    node "text" (Cast)
  output 1 is not supported:
    node "y" (BatchNormalization)
  the attribute "mode" cannot be "lanczos":
    node "c" (Resize)
  the attribute "mode" cannot be "mirror":
    node "padded" (Pad)
  the attribute "nearest_mode" cannot be "up":
    node "c" (Resize)
  the operator Odd is not supported:
    node "a" (Odd)
    node "inner" (Odd)
"""


def test_every_node_is_listed_before_any_input_is_read(command):
    model = command.save(FAULTY)
    assert command.refuse("check", model) == LIST
    assert command.refuse("run", model, "-i", "x=absent.npy", "-o", "out") == LIST
    assert command.refuse("profile", model, "--device", "absent") == LIST


def test_what_the_converter_lacks_hides_nothing(command):
    model = onnx.load(command.folder / command.save(FAULTY))
    model.graph.input.append(onnx.helper.make_tensor_value_info("words", onnx.TensorProto.STRING, [1]))
    model.graph.initializer.extend(onnx.helper.make_tensor(name, onnx.TensorProto.COMPLEX64, [1], [3]) for name in "uv")
    narrow = 'run:\n  Hekla lacks the element type COMPLEX64:\n    initializer "u"\n    initializer "v"\n'
    expected = LIST.replace("run:\n", narrow).replace("STRING:\n", 'STRING:\n    input "words"\n')
    assert command.refuse("check", command.save(model)) == expected


def test_inspect_opens_a_model_with_types_that_hekla_lacks(command):
    model = command.save("""g (string[2] words, seq(float[3]) rows) => (int64[1] y, float[3] z)
        <int64 first = {0}> { y = Shape(words) z = SequenceAt(rows, first) }""")
    text = command.succeed("inspect", model).stdout
    assert text.startswith("inputs\n  words  undefined of any shape\n  rows   undefined of any shape\n")
    assert "1  SequenceAt\n" in text
    assert 'lacks the element type STRING:\n    input "words"\n' in text


def test_long_lists_are_counted(command):
    nodes = [f"a{index} = Odd(x)  b{index} = Rare{index}(x)" for index in range(120)]
    lines = command.refuse("check", command.save(f"g (float x) => (float a0) {{ {' '.join(nodes)} }}")).splitlines()
    assert lines[21:23] == ['    node "a19" (Odd)', "    and 100 more"]
    assert lines[-1] == "  and 21 more reasons"


def test_a_model_that_can_run(command):
    model = command.save('g (float[2] x) => (float[2] y) { y = Gelu<approximate = "tanh">(x) }')
    assert "every operator" in command.succeed("check", model).stdout
