"""A raster between images, as a direct blit of texels and with the general kernel."""

from pathlib import Path

import numpy as np
import onnx

from benchmark.hekla_program import Hekla, Job
from benchmark.samples import DISTINCT_ROWS, Sample
from benchmark.worker import MeasurementError
from benchmark.workloads import Record

BATCH, CHANNELS, SIDE = 16, 64, 128
# The first channel that is copied. Only a multiple of four keeps a texel's channels together.
FIRST_CHANNELS = {"direct": 4, "general": 3}


def blit_sample(first: int, folder: Path) -> Sample:
    """A pool on each side keeps the source and the target in images."""
    source, box = [BATCH, CHANNELS + 4, SIDE, SIDE + 1], [BATCH, CHANNELS, SIDE, SIDE]
    text = f"""<ir_version: 10, opset_import: ["": 18, "hekla": 1]>
        blit (float16{source} x) => (float16{[*box[:3], SIDE - 1]} y) {{
            source = MaxPool<kernel_shape = [1, 2]>(x)
            target = hekla.Blit<shape = {box}, size = {box}, source_start = [0, {first}, 0, 0]>(source)
            y = MaxPool<kernel_shape = [1, 2]>(target)
        }}"""
    folder.mkdir()
    sample = Sample(folder / "model.onnx", folder)
    onnx.save(onnx.parser.parse_model(text), sample.model)
    x = np.random.default_rng(0).standard_normal((DISTINCT_ROWS, *source[1:]), np.float32).astype(np.float16)
    kept = x[:, first : first + CHANNELS].astype(np.float32)
    sample.save({"x": x}, {"y": np.maximum.reduce([kept[..., :-2], kept[..., 1:-1], kept[..., 2:]])})
    return sample


def measure(hekla: Hekla, folder: Path) -> Record:
    """The microseconds of each variant."""
    times = {}
    for variant, first in FIRST_CHANNELS.items():
        job = Job.create(hekla, blit_sample(first, folder / variant), BATCH, storage="image")
        job.check()
        _, copy, _ = job.kernel_time()["dispatches"]
        if ("direct blit" in copy["kernel"]) != (variant == "direct"):
            raise MeasurementError(f"the {variant} variant ran as {copy['kernel']}")
        times[variant] = copy["microseconds"]
    return times
