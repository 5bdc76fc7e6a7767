"""Loops, sequences and recurrent layers through `hekla run`, against ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
import pytest

HEADER = '<ir_version: 10, opset_import: ["": 18]>'

WHILE_LOOP = """
g (float[3] x) => (float[3] y, float[n, 3] all) <bool start = {1}> {
  y, all = Loop<body = b (int64 i, bool on, float[3] v) => (bool more, float[3] w, float[3] seen)
                       <float limit = {20}, float one = {1}> {
    size = Abs(v)
    w = Add(size, one)
    seen = Neg(w)
    total = ReduceSum<keepdims = 0>(w)
    more = Less(total, limit)
  }>(, start, x)
}"""

GROWING_SEQUENCE = """
g (float[4, 2] x) => (float[m, 2] y) <int64 count = {3}, int64 count_from_end = {-2}, int64[1] zero = {0}> {
  none = SequenceEmpty()
  rows = SplitToSequence(x)
  last = SequenceAt(rows, count)
  parts = Loop<body = b (int64 i, bool on, seq(float[k, 2]) s) => (bool more, seq(float[k, 2]) t) {
    more = Identity(on)
    end = Unsqueeze(i, zero)
    head = Slice(x, zero, end)
    moved = Add(head, last)
    t = SequenceInsert(s, moved)
  }>(count, , none)
  rest = SequenceErase(parts, count_from_end)
  y = ConcatFromSequence<axis = 0>(rest)
}"""

BACKWARD_SCAN = """
g (float[2] s, float[2, 5] x) => (float[2] t, float[2, 5] y) {
  t, y = Scan<num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1], scan_output_axes = [-1],
              scan_output_directions = [1], body = b (float[2] u, float[2] e) => (float[2] v, float[2] out) {
    v = Add(u, e)
    out = Mul(v, e)
  }>(s, x)
}"""


def recurrent(op, gates, attributes):
    states = ["h", "c"] if op == "LSTM" else ["h"]
    peepholes = op == "LSTM"
    return f"""
    g (float[5, 3, 4] x, float[2, {6 * gates}, 4] w, float[2, {6 * gates}, 6] r, float[2, {12 * gates}] b,
       {", ".join(f"float[2, 3, 6] {state}" for state in states)} {", float[2, 18] p" * peepholes})
      => (float[5, 2, 3, 6] y, {", ".join(f"float[2, 3, 6] last_{state}" for state in states)})
      <int32[3] lengths = {{5, 2, 4}}> {{
      y, {", ".join(f"last_{state}" for state in states)} =
        {op}<hidden_size = 6, direction = "bidirectional" {attributes}>
            (x, w, r, b, lengths, {", ".join(states)} {", p" * peepholes})
    }}"""


GRAPHS = {
    "while_loop": WHILE_LOOP,
    "growing_sequence": GROWING_SEQUENCE,
    "backward_scan": BACKWARD_SCAN,
    "rnn": recurrent("RNN", 1, ', activations = ["Relu", "Tanh"]'),
    "gru": recurrent("GRU", 3, ", linear_before_reset = 1"),
    "lstm": recurrent("LSTM", 4, ", clip = 2.0"),
}


@pytest.mark.parametrize("device", ["0", "reference"])
@pytest.mark.parametrize("name", GRAPHS)
def test_agrees_with_onnx_runtime(command, name, device):
    model = onnx.parser.parse_model(HEADER + GRAPHS[name])
    session = onnxruntime.InferenceSession(model.SerializeToString())
    random = np.random.default_rng(0)
    inputs = {given.name: random.standard_normal(given.shape, np.float32) for given in session.get_inputs()}
    np.savez(command.folder / "inputs.npz", **inputs)
    command.succeed("run", command.save(model), "-i", "inputs.npz", "-o", "out.npz", "--device", device)
    with np.load(command.folder / "out.npz") as outputs:
        for output, expected in zip(session.get_outputs(), session.run(None, inputs), strict=True):
            np.testing.assert_allclose(outputs[output.name], expected, rtol=1e-4, atol=1e-5, strict=True)


def test_a_loop_past_the_limit_is_refused(command):
    model = """
    g () => (float y) <int64 count = {1000000000}, float x = {1}> {
      y = Loop<body = b (int64 i, bool on, float v) => (bool on, float w) { w = Neg(v) }>(count, , x)
    }"""
    assert "at most 100000 trips" in command.refuse("run", command.save(model), "-o", "out")
