"""What PyTorch's workers import, once, in the process from which they are forked. Nothing here may open a device."""

import importlib
import os

from benchmark.worker import FEW_THREADS

MODULES = ["torch", "torch.onnx", "timm", "transformers.modeling_utils"]

# Asked through CUDA, whether there is a device would leave CUDA unusable after a fork.
os.environ.update(FEW_THREADS, PYTORCH_NVML_BASED_CUDA_CHECK="1")
for module in MODULES:
    importlib.import_module(module)
