"""Draws a torus with hekla.Rasterize, lights and outlines it with a small network, and saves a PNG."""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

# The attributes of a vertex are its normal and its colour. Where nothing is drawn, both are zero.
MODEL = """
<ir_version: 10, opset_import: ["": 18, "hekla": 1]>
torus (float[vertices, 4] points, float[4, 4] camera, int32[faces, 3] triangles, float[vertices, 6] attributes)
    => (float[1, 3, 256, 256] picture) <int64[1] first = {0}, float one = {1}> {
    positions = MatMul(points, camera)
    drawn, ids, depth = hekla.Rasterize<height = 256, width = 256>(positions, triangles, attributes)
    planes = Transpose<perm = [2, 0, 1]>(drawn)
    batch = Unsqueeze(planes, first)
    normals, colours = Split<axis = 1, num_outputs = 2>(batch)
    facing = Conv(normals, lamp, ambient)
    light = Relu(facing)
    lit = Mul(colours, light)
    bend = Conv<pads = [1, 1, 1, 1], group = 3>(normals, laplacian)
    crease = Abs(bend)
    outline = Conv(crease, ink)
    sum = Add(lit, outline)
    picture = Min(sum, one)
}
"""
WEIGHTS = {
    "lamp": np.reshape([-0.3, -0.5, -0.5], (1, 3, 1, 1)),
    "ambient": np.array([0.3]),
    "laplacian": np.tile([[0, 1, 0], [1, -4, 1], [0, 1, 0]], (3, 1, 1, 1)),
    "ink": np.full((3, 3, 1, 1), 0.25),
}


def torus(around: int = 96, across: int = 48) -> dict[str, NDArray[np.generic]]:
    """Tilted towards a camera that looks along z, with y down as in Vulkan."""
    u, v = (2 * np.pi * steps.ravel() / len(np.unique(steps)) for steps in np.indices((around, across)))
    ring = np.stack([np.cos(u), np.sin(u), 0 * u], 1)
    normals = ring * np.cos(v)[:, None] + np.outer(np.sin(v), [0, 0, 1])
    tilt = np.array([[1, 0, 0], [0, np.cos(1), -np.sin(1)], [0, np.sin(1), np.cos(1)]])
    points = (ring + 0.4 * normals) @ tilt + [0, 0, 4]
    colours = 0.6 + 0.4 * np.cos(u[:, None] + [0, 2, 4])
    grid = np.arange(around * across).reshape(around, across)
    a, b, c, d = (np.roll(grid, shift, (0, 1)).ravel() for shift in [(0, 0), (0, 1), (1, 1), (1, 0)])
    return {
        "points": np.c_[points, np.ones(len(points))],
        "camera": np.array([[2.3, 0, 0, 0], [0, 2.3, 0, 0], [0, 0, 1.1, 1], [0, -0.4, -1.1, 0]]),
        "triangles": np.r_[np.c_[a, b, c], np.c_[a, c, d]],
        "attributes": np.c_[normals @ tilt, colours],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to `hekla run`.")
    parser.add_argument("picture", metavar="FILE.png")
    arguments, options = parser.parse_known_args()
    model = onnx.parser.parse_model(MODEL)
    for name, weight in WEIGHTS.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight.astype(np.float32), name))
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, f"{folder}/torus.onnx")
        for name, tensor in torus().items():
            np.save(Path(folder, f"{name}.npy"), tensor)
            options += ["-i", f"{name}={folder}/{name}.npy"]
        subprocess.run(["hekla", "run", f"{folder}/torus.onnx", "-o", arguments.picture, *options], check=True)


if __name__ == "__main__":
    main()
