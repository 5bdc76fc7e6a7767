"""Reads an NVIDIA card's SM clock, which sinks by a factor of five under a light load and takes timings with it."""

import shutil
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Iterable
from typing import Any

QUERY = ["nvidia-smi", "--id=0", "--query-gpu=clocks.sm", "--format=csv,noheader,nounits", "--loop-ms=20"]
# Loading and warming up come first, so only the end of a measurement tells the clock of its timed runs.
WINDOW_SECONDS = 0.5


def with_clock(measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
    """Adds to a measurement its clock in MHz, which is None without an NVIDIA card, and the samples behind it."""
    if shutil.which(QUERY[0]) is None:
        return measure() | {"clock_mhz": None, "clock_samples": []}
    samples: list[tuple[float, int]] = []
    started = threading.Event()

    def collect(lines: Iterable[str]) -> None:
        for line in lines:
            if line.strip().isdigit():
                samples.append((time.monotonic(), int(line)))
            started.set()
        started.set()

    with subprocess.Popen(QUERY, stdout=subprocess.PIPE, text=True) as sampler:
        reader = threading.Thread(target=collect, args=[sampler.stdout])
        reader.start()
        try:
            started.wait(timeout=5)
            start = time.monotonic()
            result = measure()
            end = time.monotonic()
        finally:
            sampler.terminate()
            reader.join()
    window = [clock for moment, clock in samples if max(start, end - WINDOW_SECONDS) <= moment <= end]
    return result | {
        "clock_mhz": statistics.median_low(window) if window else None,
        "clock_samples": [(round(moment - start, 2), clock) for moment, clock in samples],
    }
