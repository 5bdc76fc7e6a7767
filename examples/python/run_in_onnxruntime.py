"""Runs a model from x to y on an array from a file, with Hekla as ONNX Runtime's provider."""

import sys

import numpy as np
import onnxruntime

import hekla

path, x = sys.argv[1], np.load(sys.argv[2])

onnxruntime.register_execution_provider_library("hekla", hekla.onnxruntime.get_library_path())
session = onnxruntime.InferenceSession(path, providers=["HeklaExecutionProvider"])

binding = session.io_binding()
binding.bind_ortvalue_input("x", onnxruntime.OrtValue.ortvalue_from_numpy(x, "gpu", 0))
binding.bind_output("y", "gpu", 0)
session.run_with_iobinding(binding)
on_device = binding.get_outputs()[0]  # an input for any session on that device
print(on_device.numpy().tolist())

devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name in hekla.onnxruntime.get_ep_names()]
options = onnxruntime.SessionOptions()
options.add_provider_for_devices(devices, {"precision": "fp16"})

options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
session = onnxruntime.InferenceSession(path, options)
session.disable_fallback()
print([y.tolist() for y in session.run(None, {"x": x})])
