"""The predictor for Ray Data, on a local cluster. Ray comes from PyPI, into a folder of its own, on first use."""

import ast
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from zoo.store import DEFAULT_EXPORTS, make_once, run_python

HERE = Path(__file__).parent
REQUIREMENT = "ray[data]==2.61.*"
X = np.random.default_rng(0).standard_normal((240, 3), np.float32)


@pytest.fixture
def variables(tmp_path):
    """Ray on the path, and lavapipe twice, so that there are two devices."""
    packages = make_once(
        DEFAULT_EXPORTS.parent / "packages" / REQUIREMENT,
        lambda folder: run_python("-m", "pip", "install", "--only-binary", ":all:", "--target", folder, REQUIREMENT),
    )
    [manifest] = Path(sys.prefix, "share/vulkan/icd.d").glob("lvp_*.json")
    manifests = [shutil.copy(manifest, tmp_path / f"{index}.json") for index in range(2)]
    return os.environ | {
        "PYTHONPATH": os.pathsep.join([str(packages), os.environ["PYTHONPATH"]]),
        "VK_DRIVER_FILES": os.pathsep.join(map(str, manifests)),
        "RAY_USAGE_STATS_ENABLED": "0",
    }


def test_every_row_comes_back_once_and_right_when_a_worker_is_ended(command, variables):
    command.save("g (float[n, 3] x) => (float[n, 3] y) { y = Neg(x) }")
    np.save(command.folder / "x.npy", X)
    result = subprocess.run(
        [sys.executable, HERE / "ray_cluster.py", HERE.parents[1] / "examples/python/run_in_ray.py"],
        cwd=command.folder,
        env=variables,
        capture_output=True,
        text=True,
        check=False,
        timeout=600,
    )
    assert result.returncode == 0, result.stderr[-5000:]

    rows = json.loads((command.folder / "rows.json").read_text())
    assert sorted((row["row"], row["y"]) for row in rows) == list(enumerate((-X).tolist()))
    workers = {(row["process"], row["device"]) for row in rows}
    ended = int((command.folder / "ended").read_text())
    assert ended in {process for process, _ in workers}
    assert {device for _, device in workers} == {0, 1}

    printed = next(line for line in result.stdout.splitlines() if line.startswith("{"))
    assert ast.literal_eval(printed) == dict(enumerate((-X).tolist()))
