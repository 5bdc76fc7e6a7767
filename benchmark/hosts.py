"""What Python and ONNX Runtime add to a run."""

import os
import statistics
from collections.abc import Callable
from functools import partial

import numpy as np
import onnxruntime

from benchmark.hekla_program import Job
from benchmark.peers import LEAST_RUNS, TIMED_SECONDS, time_runs
from benchmark.worker import MeasurementError
from benchmark.workloads import Record
from zoo.accuracy import TOLERANCES, run_session, session_options
from zoo.inputs import Tensors

ROUNDS = 5
WARMUP_SECONDS = 0.1


def median_milliseconds(run: Callable[[], object]) -> float:
    time_runs(run, WARMUP_SECONDS, 1)
    return statistics.median(time_runs(run, TIMED_SECONDS, LEAST_RUNS))


def measure(job: Job) -> Record:
    """The milliseconds of a job from each host, in rounds in which they alternate. For a process of its own."""
    import hekla

    os.environ.update(job.environment)
    inputs = job.sample.inputs(job.batch)
    session = hekla.Session(job.sample.model, precision="fp16", device=job.hekla.device)
    mapped = {name: session.allocate(x.shape, x.dtype) for name, x in inputs.items()}
    for name, x in inputs.items():
        np.copyto(mapped[name], x)

    os.environ["HEKLA_SOFTWARE_DEVICES"] = "1"
    onnxruntime.register_execution_provider_library("hekla", hekla.onnxruntime.get_library_path())
    devices = [
        offer
        for offer in onnxruntime.get_ep_devices()
        if offer.ep_name in hekla.onnxruntime.get_ep_names()
        and offer.device.metadata["Description"] == session.device.info.name
    ]
    options = session_options()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    options.add_provider_for_devices(devices, {"precision": "fp16"})
    provided = onnxruntime.InferenceSession(job.sample.model, options)
    provided.disable_fallback()

    runs: dict[str, Callable[[], Tensors]] = {
        "python_mapped": partial(session.run, mapped),
        "python": partial(session.run, inputs),
        "provider": partial(run_session, provided, inputs),
    }
    for run in runs.values():
        job.sample.check(run(), job.batch, TOLERANCES["fp16"])
    job.check()
    rounds = []
    for _ in range(ROUNDS):
        report = job.bench("--warmup", str(WARMUP_SECONDS))
        if report["device"] != session.device.info.name:
            raise MeasurementError(f"the command ran on {report['device']}, and Python on {session.device.info.name}")
        rounds.append({"command": report["median_ms"]} | {host: median_milliseconds(run) for host, run in runs.items()})
    times = {f"{host}_ms": statistics.median(times[host] for times in rounds) for host in rounds[0]}
    return times | {
        "python_extra_us": 1000 * (times["python_mapped_ms"] - times["command_ms"]),
        "provider_extra_percent": 100 * (times["provider_ms"] / times["command_ms"] - 1),
        "version": onnxruntime.__version__,
    }
