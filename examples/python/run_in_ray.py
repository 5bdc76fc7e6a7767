"""Runs a model with one input, named x, on the rows of an array from a file, with one actor for each of Ray's GPUs."""

import sys
from pathlib import Path

import numpy as np
import ray

import hekla

path, x = Path(sys.argv[1]), np.load(sys.argv[2])

ray.init()
rows = ray.data.from_items([{"row": index, "x": values} for index, values in enumerate(x)])
results = rows.map_batches(
    hekla.ray.Predictor,
    fn_constructor_kwargs={"model": path.read_bytes(), "precision": "fp16"},
    compute=ray.data.ActorPoolStrategy(size=int(ray.cluster_resources()["GPU"])),
    num_gpus=1,
    batch_size=32,
)
print({row["row"]: row["y"].tolist() for row in results.take_all()})
