"""Runs a model with one input, named x, on an array from a file, with Hekla as ONNX Runtime's provider."""

import sys

import numpy as np
import onnxruntime

import hekla

path, x = sys.argv[1], np.load(sys.argv[2])

onnxruntime.register_execution_provider_library("hekla", hekla.onnxruntime.get_library_path())
devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name in hekla.onnxruntime.get_ep_names()]
options = onnxruntime.SessionOptions()
options.add_provider_for_devices(devices, {"precision": "fp16"})

options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = onnxruntime.InferenceSession(path, options)
session.disable_fallback()
print([y.tolist() for y in session.run(None, {"x": x})])
