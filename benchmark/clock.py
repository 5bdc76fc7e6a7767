"""An NVIDIA card's SM clock, which under Vulkan sinks by a factor of five with a light load, and timings with it."""

import ctypes
import shutil
import statistics
import subprocess
import threading
import time

from benchmark.worker import MeasurementError

QUERY = ["nvidia-smi", "--id=0", "--query-gpu=clocks.sm", "--format=csv,noheader,nounits", "--loop-ms=40"]
# Loading and warming up come first, so only the end of a measurement tells the clock of its timed runs.
WINDOW_SECONDS = 0.5


def has_nvidia_card() -> bool:
    return shutil.which(QUERY[0]) is not None


def hold_full_clock() -> None:
    """Opens a CUDA context, which keeps the clock up until the process ends."""
    cuda = ctypes.CDLL("libcuda.so.1")
    device, context = ctypes.c_int(), ctypes.c_void_p()
    status = (
        cuda.cuInit(0)
        or cuda.cuDeviceGet(ctypes.byref(device), 0)
        or cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
    )
    if status != 0:
        raise MeasurementError(f"CUDA error {status}")


class Clock:
    """Samples the first card until it is closed."""

    def __init__(self) -> None:
        self._samples: list[tuple[float, int]] = []
        self._sampler = subprocess.Popen(QUERY, stdout=subprocess.PIPE, text=True) if has_nvidia_card() else None
        threading.Thread(target=self._collect, daemon=True).start()

    def recent_mhz(self) -> int | None:
        start = time.monotonic() - WINDOW_SECONDS
        window = [clock for moment, clock in self._samples[-100:] if moment >= start]
        return statistics.median_low(window) if window else None

    def close(self) -> None:
        if self._sampler is not None:
            self._sampler.terminate()
            self._sampler.wait()

    def _collect(self) -> None:
        if self._sampler is not None and self._sampler.stdout is not None:
            for line in self._sampler.stdout:
                if line.strip().isdigit():
                    self._samples.append((time.monotonic(), int(line)))
