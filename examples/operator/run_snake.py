"""Runs an ONNX model with the operator example.Snake between two convolutions, and compares with NumPy."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx

MODEL = """
<ir_version: 10, opset_import: ["": 18, "example": 1]>
vocoder (float[batch, 4, samples] x) => (float[batch, 2, samples] y) {
    wide = Conv(x, first)
    waves = example.Snake(wide, alpha)
    y = Conv(waves, second)
}
"""


def main() -> None:
    random = np.random.default_rng(0)
    x, first, second = (random.standard_normal(shape, np.float32) for shape in [(3, 4, 100), (6, 4, 1), (2, 6, 1)])
    alpha = np.linspace(0.1, 0.4, 6, dtype=np.float32)
    model = onnx.parser.parse_model(MODEL)
    for name, weight in {"first": first, "alpha": alpha, "second": second}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))

    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, Path(folder, "vocoder.onnx"))
        np.save(Path(folder, "x.npy"), x)
        command = ["hekla", "run", "vocoder.onnx", "--ops", str(Path(__file__).resolve().parent), "-i", "x=x.npy"]
        subprocess.run([*command, "-o", ".", *sys.argv[1:]], cwd=folder, check=True)
        y = np.load(Path(folder, "y.npy"))

    wide = first[..., 0] @ x
    expected = second[..., 0] @ (wide + np.sin(alpha[:, None] * wide) ** 2 / alpha[:, None])
    print(f"relative error against NumPy: {np.linalg.norm(y - expected) / np.linalg.norm(expected):.1e}")


if __name__ == "__main__":
    main()
