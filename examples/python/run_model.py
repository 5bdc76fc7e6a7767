"""Runs a model with one input, named x, on an array from a file: directly, then as ONNX's backend."""

import sys

import numpy as np
import onnx

import hekla

path, x = sys.argv[1], np.load(sys.argv[2])

session = hekla.Session(path, precision="fp16")
outputs = session.run({"x": x})  # a dict of NumPy arrays
print({name: y.tolist() for name, y in outputs.items()})

in_order = hekla.backend.prepare(onnx.load(path), precision="fp16").run([x])
print([y.tolist() for y in in_order])
