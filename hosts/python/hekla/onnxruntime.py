"""Hekla as a plugin execution provider for ONNX Runtime 1.24 or later."""

from pathlib import Path


def get_library_path() -> str:
    """For `onnxruntime.register_execution_provider_library`."""
    return str(Path(__file__).with_name("libhekla_onnxruntime.so"))


def get_ep_names() -> list[str]:
    """The `ep_name` that Hekla's devices have among `onnxruntime.get_ep_devices()`."""
    return ["HeklaExecutionProvider"]
