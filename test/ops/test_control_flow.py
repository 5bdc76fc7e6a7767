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


SCAN_8 = """<ir_version: 3, opset_import: ["": 8]>
g (float[2, 3] s, float[2, 4, 3] x) => (float[2, 3] t, float[2, 4, 3] y) {
  lengths = Constant<value = int64[2] {4, 2}>()
  t, y = Scan<num_scan_inputs = 1, directions = [1], body = b (float[3] u, float[3] e) => (float[3] v, float[3] out) {
    v = Add(u, e)
    out = Mul(v, e)
  }>(lengths, s, x)
}"""

GROWING_STATE = """
g (float[2] x) => (float[n] y) <int64 count = {4}> {
  y = Loop<body = b (int64 i, bool on, float[k] v) => (bool more, float[m] w) {
    more = Identity(on)
    moved = Sin(v)
    w = Concat<axis = 0>(v, moved)
  }>(count, , x)
}"""

BRANCH_BY_ITERATION = """
g (float[3] x) => (float[3] y) <int64 count = {5}, int64 two = {2}> {
  y = Loop<body = b (int64 i, bool on, float[3] v) => (bool more, float[3] w) {
    more = Identity(on)
    early = Less(i, two)
    w = If<then_branch = t () => (float[3] p) { p = Exp(v) }, else_branch = e () => (float[3] q) { q = Sin(v) }>(early)
  }>(count, , x)
}"""

CONSTANT_LOOP = """
g (float[16] x) => (float[a, b] y) <int64 count = {3}, int64[2] start = {1, 16}, int64[2] factors = {2, 1},
                                   int64[2] divisors = {1, 2}> {
  shape = Loop<body = b (int64 i, bool on, int64[2] v) => (bool more, int64[2] w) {
    more = Identity(on)
    taller = Mul(v, factors)
    w = Div(taller, divisors)
  }>(count, , start)
  y = Reshape(x, shape)
}"""

WHILE_IN_SCAN = """
g (float s, float[3] x) => (float t, float[3] y) <bool start = {1}, float limit = {30}, float one = {1}> {
  t, y = Scan<num_scan_inputs = 1, body = outer (float u, float e) => (float v, float out) {
    size = Abs(e)
    step = Add(size, one)
    out = Loop<body = inner (int64 i, bool on, float p) => (bool more, float q) {
      q = Add(p, step)
      more = Less(q, limit)
    }>(, start, u)
    v = Sub(out, limit)
  }>(s, x)
}"""

CONVOLUTION_IN_LOOP = """
g (float[1, 3, 4, 5] x, float[3, 3, 3, 3] k) => (float[1, 3, 4, 5] y, float[4, 1, 3, 4, 5] all) <int64 count = {4}> {
  y, all = Loop<body = b (int64 i, bool on, float[1, 3, 4, 5] v)
      => (bool more, float[1, 3, 4, 5] w, float[1, 3, 4, 5] c) {
    more = Identity(on)
    c = Conv<pads = [1, 1, 1, 1]>(v, k)
    w = Softmax<axis = 1>(c)
  }>(count, , x)
}"""


def recurrent(op, gates, attributes, peepholes=False):
    states = ["h", "c"] if op == "LSTM" else ["h"]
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
    "lstm_peepholes": recurrent("LSTM", 4, ", clip = 2.0", peepholes=True),
    "rnn_relu": recurrent("RNN", 1, ', activations = ["Relu", "Relu"]'),
    "rnn_tanh": recurrent("RNN", 1, ""),
    "lstm_activations": recurrent(
        "LSTM",
        4,
        """, activations = ["HardSigmoid", "Elu", "ScaledTanh", "Sigmoid", "LeakyRelu", "Softsign"],
           activation_alpha = [0.3, 0.7, 1.5, 0.1], activation_beta = [0.4, 0.6]""",
        peepholes=True,
    ),
    "gru_activations": recurrent(
        "GRU",
        3,
        """, activations = ["HardSigmoid", "ThresholdedRelu", "Sigmoid", "Affine"],
           activation_alpha = [0.1, 0.5, 0.25], activation_beta = [0.3, -1.0]""",
    ),
    "rnn_softplus": recurrent("RNN", 1, ', activations = ["Softplus", "Softplus"]'),
    "scan_8": SCAN_8,
    "growing_state": GROWING_STATE,
    "branch_by_iteration": BRANCH_BY_ITERATION,
    "constant_loop": CONSTANT_LOOP,
    "while_in_scan": WHILE_IN_SCAN,
    "convolution_in_loop": CONVOLUTION_IN_LOOP,
}


@pytest.mark.parametrize("device", ["0", "reference"])
@pytest.mark.parametrize("name", GRAPHS)
def test_agrees_with_onnx_runtime(command, name, device):
    model = onnx.parser.parse_model(GRAPHS[name] if GRAPHS[name].startswith("<") else HEADER + GRAPHS[name])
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
    assert "at most 100000 iterations" in command.refuse("run", command.save(model), "-o", "out")
