"""Starts a cluster with two GPUs, ends one of its two workers midway, and then runs an example on it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import ray

import hekla.ray

FOLDER = Path.cwd()


class Mortal(hekla.ray.Predictor):
    """The worker on device 0 ends at its third batch, once. Rows say who made them."""

    batches = 0

    def __call__(self, batch):
        self.batches += 1
        if self.batches == 3 and not (FOLDER / "ended").exists() and hekla.ray.assigned_device() == 0:
            (FOLDER / "ended").write_text(str(os.getpid()))
            os._exit(1)
        # Long enough for both workers to get a share.
        time.sleep(0.3)
        rows = len(batch["row"])
        return super().__call__(batch) | {
            "process": [os.getpid()] * rows,
            "device": [hekla.ray.assigned_device()] * rows,
        }


cluster = ray.init(address="local", num_cpus=4, num_gpus=2, include_dashboard=False, object_store_memory=200 << 20)
items = [{"row": index, "x": values} for index, values in enumerate(np.load("x.npy"))]
results = ray.data.from_items(items, override_num_blocks=24).map_batches(
    Mortal,
    fn_constructor_args=[FOLDER / "model.onnx"],
    compute=ray.data.ActorPoolStrategy(size=2),
    num_gpus=1,
    batch_size=10,
)
Path("rows.json").write_text(json.dumps([row | {"y": row["y"].tolist()} for row in results.take_all()]))
del results

address = {"RAY_ADDRESS": cluster.address_info["address"]}
subprocess.run([sys.executable, sys.argv[1], "model.onnx", "x.npy"], env=os.environ | address, check=True)
