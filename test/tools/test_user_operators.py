"""`--ops DIR`."""

import json
import os

import numpy as np
import pytest

KERNEL = """#version 460
layout(local_size_x = 8) in;
layout(push_constant) uniform Push { uint rows; uint width; float scale; };
layout(binding = 0) readonly buffer X { float x[]; };
layout(binding = 1) writeonly buffer Sums { float sums[]; };
layout(set = 1, binding = 3) writeonly buffer Signs { int signs[]; };
void main() {
  const uint row = gl_GlobalInvocationID.x;
  if (row >= rows) return;
  float sum = 0;
  for (uint i = 0; i < width; ++i) sum += x[row * width + i];
  sums[row] = scale * sum;
  signs[row] = int(sign(sum));
}"""
RULE = {
    "domain": "my",
    "name": "Total",
    "kernel": "total.comp",
    "inputs": [{"shape": ["rows...", "width"]}],
    "attributes": {"scale": None},
    "outputs": [{"shape": ["rows...", 1]}, {"type": "int32", "shape": ["rows..."]}],
    "threads": ["rows"],
    "parameters": {"rows": "rows", "width": "width", "scale": "scale / width"},
}
MODEL = """<ir_version: 10, opset_import: ["": 18, "my": 1]>
g (float[a, b, c] x) => (float[a, c, 1] y, int32[a, c] signs) {
  turned = Transpose<perm = [0, 2, 1]>(x)
  sums, signs = my.Total<scale = 3.0>(turned)
  y = Relu(sums)
}"""
X = np.random.default_rng(0).integers(-9, 9, (2, 5, 7)).astype(np.float32)


def arguments(command, kernel=KERNEL, model=MODEL, encoding="utf-8", **changes):
    (command.folder / "ops").mkdir(exist_ok=True)
    (command.folder / "ops/total.comp").write_text(kernel, encoding)
    (command.folder / "ops/total.json").write_text(json.dumps(RULE | changes), encoding)
    np.save(command.folder / "x.npy", X)
    return [command.save(model), "--ops", "ops", "-i", "x=x.npy"]


@pytest.mark.parametrize(
    ("options", "environment", "encoding"),
    [
        ([], {}, "utf-8"),
        (["--precision", "fp16", "--storage", "image"], {"HEKLA_UNIFORM_PARAMETERS": "1"}, "utf-8-sig"),
    ],
)
def test_runs_between_other_operators(command, options, environment, encoding):
    words = ["run", *arguments(command, encoding=encoding), "-o", "out", *options]
    result = command.call(*words, env=os.environ | environment | {"HEKLA_VALIDATE": "1"})
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(np.load(command.folder / "out/y.npy")[..., 0], np.maximum(3 * X.mean(1), 0), rtol=1e-3)
    np.testing.assert_array_equal(np.load(command.folder / "out/signs.npy"), np.sign(X.sum(1)))


def test_is_checked_profiled_and_replayed_like_any_other(command):
    words = arguments(command)
    assert "my.Total" in command.refuse("check", words[0])
    command.succeed("check", *words[:3])
    rows = json.loads(command.succeed("profile", *words, "--json").stdout)["dispatches"]
    assert any(row["kernel"].startswith("my.Total") and "sums" in row["nodes"] for row in rows)
    assert json.loads(command.succeed("bench", *words, "--runs", "3", "--json").stdout)["submits"] == 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"kernel": KERNEL.replace("float sum = 0", "float sum = none")}, "total.comp:10"),
        ({"kernel": KERNEL.replace("readonly ", "")}, "must be readonly"),
        ({"model": MODEL.replace("<scale = 3.0>", "")}, '"scale" is missing'),
        ({"inputs": [{"shape": ["rows", "width"]}]}, "takes float32 [rows, width]"),
        ({"threads": ["rows / 3"]}, "no size"),
        ({"threads": ["rose"]}, "rose"),
        ({"parameters": {"rows": "rows"}}, "does not give the push constant"),
        ({"outputs": RULE["outputs"][:1]}, "3 buffers"),
        ({"thread": 1}, '"thread" is unknown'),
        ({"domain": "", "name": "Relu"}, "Relu"),
    ],
)
def test_refuses_with_the_cause(command, changes, cause):
    assert cause in command.refuse("run", *arguments(command, **changes), "-o", "out")


def test_has_no_reference(command):
    assert "no CPU reference" in command.refuse("run", *arguments(command), "-o", "out", "--device", "reference")
