"""`hekla compare` and `--keep-fp32`."""

import numpy as np
import pytest

# The energies pass 65504, and the result does not.
OVERFLOWING = """
g (float[4, 16] x) => (float[4, 4] y) {
  root = Sqrt(x)
  larger = Mul(x, root)
  turned = Transpose(larger)
  energies = MatMul(x, turned)
  total = MatMul(energies, x)
  ones = Constant<value = float[1] {1}>()
  normed = LayerNormalization(total, ones)
  share = Abs(normed)
  y = MatMul(share, turned)
}"""


@pytest.fixture
def overflowing(command):
    np.save(command.folder / "x.npy", np.random.default_rng(0).uniform(100, 200, (4, 16)).astype(np.float32))
    return [command.save(OVERFLOWING), "-i", "x=x.npy"]


def marks(result):
    return [line.split(maxsplit=1)[1] for line in result.stdout.splitlines() if "<-" in line]


def test_compare_marks_nothing_in_fp32(command, overflowing):
    result = command.succeed("compare", *overflowing)
    errors = {line.split()[1]: line.split()[0] for line in result.stdout.splitlines()[1:-1]}
    assert errors.pop("root") == errors.pop("normed") == "-"
    assert errors.keys() == {"larger", "turned", "energies", "total", "share", "y"}
    assert max(map(float, errors.values())) < 1e-5
    assert marks(result) == []


def test_compare_leads_to_the_nodes_that_need_fp32(command, overflowing):
    halves = [*overflowing, "--precision", "fp16"]
    assert "hekla compare" in command.succeed("run", *halves, "-o", "out").stderr
    both = "  <- first to diverge  <- first to overflow fp16"
    assert marks(command.succeed("compare", *halves)) == ["energies (MatMul)" + both]
    assert marks(command.succeed("compare", *halves, "--keep-fp32", "energies")) == ["total (MatMul)" + both]

    kept = [*halves, "--keep-fp32", "^ener", "--keep-fp32", "total"]
    assert marks(command.succeed("compare", *kept)) == []
    assert command.succeed("run", *kept, "-o", "out").stderr == ""
    expected = command.outputs(overflowing[0], x=np.load(command.folder / "x.npy"))["y"]
    np.testing.assert_allclose(np.load(command.folder / "out/y.npy"), expected, rtol=1e-3)


@pytest.mark.parametrize(("pattern", "cause"), [("nowhere", "no node's name matches"), ("(", "regular expression")])
def test_a_pattern_that_cannot_match_is_refused(command, overflowing, pattern, cause):
    assert cause in command.refuse("run", *overflowing, "-o", "out", "--keep-fp32", pattern)
