"""Trials of the image models."""

import numpy as np

from zoo.accuracy import Run
from zoo.inputs import Tensors, denoising_step, noise, pages, photographs
from zoo.measures import SAME_CLASS, SAME_DETECTIONS, SAME_TEXT
from zoo.trials import Case, Setting, Trial

Shape = tuple[int, int, int]
"""Batch, height and width."""

DETECTOR_SHAPES = [(1, 320, 320), (2, 160, 224)]


def pictures(name: str, *shapes: Shape) -> Trial:
    return lambda _: [Case({name: photographs(*shape)}) for shape in shapes]


def classification(name: str, *shapes: Shape) -> Trial:
    """Seeded weights prefer no class, so only trained ones must agree on the best."""
    return lambda setting: [
        Case({name: photographs(*shape)}, measure=SAME_CLASS if setting.trained else None) for shape in shapes
    ]


def detect(run: Run, inputs: Tensors) -> Tensors:
    """Ultralytics gives each image a table that ends in rows of zeros. They become one table, led by the image."""
    outputs = run(inputs)
    if "detections" in outputs:
        return outputs
    found = outputs["output0"][..., 4] != 0
    return {"detections": np.column_stack([np.nonzero(found)[0].astype(np.float32), outputs["output0"][found]])}


def detection(_: Setting) -> list[Case]:
    return [Case({"images": photographs(*shape)}, detect, SAME_DETECTIONS) for shape in DETECTOR_SHAPES]


def predict(run: Run, inputs: Tensors) -> Tensors:
    """In one tensor, coordinates in the hundreds would hide any error in the scores."""
    predictions = run(inputs)["output0"]
    return {"boxes": predictions[:, :4], "scores": predictions[:, 4:]}


def prediction(_: Setting) -> list[Case]:
    return [Case({"images": photographs(*shape)}, predict) for shape in DETECTOR_SHAPES]


def denoising(_: Setting) -> list[Case]:
    """The latents are small, so that a Vulkan driver for the CPU can bear them."""
    return [Case(denoising_step(1, 16, 16)), Case(denoising_step(2, 8, 16))]


def latent_decoding(_: Setting) -> list[Case]:
    return [Case({"latent_sample": noise(batch, 4, *size)}) for batch, *size in [(1, 8, 8), (2, 3, 5)]]


def text_detection(_: Setting) -> list[Case]:
    return [
        Case({"x": pages(["Hekla last erupted\nin February 2000.\nHeight: 1491 m"], 160, 256, 24)}),
        Case({"x": pages(["Platform 9", "No entry\nafter dark"], 96, 128, 20)}),
    ]


def text_recognition(_: Setting) -> list[Case]:
    return [
        Case({"x": pages(["Hekla is 1491 m high"], 48, 320, 32)}, measure=SAME_TEXT),
        Case({"x": pages(["Platform", "Exit 27"], 48, 152, 32)}, measure=SAME_TEXT),
    ]
