"""Runs ONNX models on any Vulkan GPU."""

import importlib
from typing import TYPE_CHECKING

from hekla import _errors, onnxruntime
from hekla._devices import Device, DeviceInfo, list_devices
from hekla._errors import CancelledError, DeviceLostError, Error, OutOfMemoryError, PerformanceWarning, UnsupportedError
from hekla._generator import GeneratedToken, GenerationOptions, Generator, GeneratorStatistics
from hekla._session import RunStatistics, Session, TensorInfo

__all__ = [
    "CancelledError",
    "Device",
    "DeviceInfo",
    "DeviceLostError",
    "Error",
    "GeneratedToken",
    "GenerationOptions",
    "Generator",
    "GeneratorStatistics",
    "OutOfMemoryError",
    "PerformanceWarning",
    "RunStatistics",
    "Session",
    "TensorInfo",
    "UnsupportedError",
    "list_devices",
    "onnxruntime",
]

if TYPE_CHECKING:
    from hekla import backend as backend
    from hekla import ray as ray
    from hekla._language_model import Answer as Answer
    from hekla._language_model import LanguageModel as LanguageModel
else:

    def __getattr__(name: str) -> object:
        # These need packages that Hekla itself does without.
        if name in ("backend", "ray"):
            return importlib.import_module(f"hekla.{name}")
        if name in ("Answer", "LanguageModel"):
            with _errors.needing_text_extra():
                return getattr(importlib.import_module("hekla._language_model"), name)
        raise AttributeError(f"module 'hekla' has no attribute {name!r}")
