"""Builds one of Ultralytics' detectors from its description, seeds it, and has Ultralytics export it."""

import argparse
import os
from pathlib import Path

import torch
from ultralytics import YOLO

from zoo.networks.seeding import sample_images, seed_batch_norms
from zoo.networks.yolo import seed_scores


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("path", type=Path)
    parser.add_argument("--nms", action="store_true")
    arguments = parser.parse_args()

    torch.manual_seed(0)
    detector = YOLO(f"{arguments.name}.yaml")
    sample = sample_images()
    seed_batch_norms(detector.model, sample)
    seed_scores([branch[-1] for branch in detector.model.model[-1].cv3], detector.model, sample)
    # It writes into the working folder. With suppression, `batch` is the largest batch that the file takes.
    os.chdir(arguments.path.parent)
    options = {"nms": True, "batch": 2} if arguments.nms else {}
    Path(detector.export(format="onnx", dynamic=True, **options)).rename(arguments.path)


if __name__ == "__main__":
    main()
