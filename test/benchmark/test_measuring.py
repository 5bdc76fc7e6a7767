"""What stands between an engine and a figure: the choice of cells, the check of outputs and the worker."""

import os
import sys
import time
from contextlib import closing

import numpy as np
import pytest

from benchmark.baseline import holds
from benchmark.kernels import along_rows, attention, convolution, kernel_sample, product
from benchmark.options import benchmark_arguments, select
from benchmark.results import Journal
from benchmark.worker import MeasurementError, Worker
from benchmark.workloads import Cell


def selection(words):
    return select(benchmark_arguments([*words.split(), "--hekla", sys.executable]))


def test_each_model_has_its_batches():
    chosen = selection("bert esrgan --engines cuda hekla --parts latency lengths")
    expected = [("bert", 1), ("bert", 32), ("esrgan", 1)]
    assert chosen.cells == [Cell(model, engine, batch) for model, batch in expected for engine in ("hekla", "cuda")]
    assert chosen.sustained == chosen.cells[:2]
    assert chosen.experiments == ["lengths"]


def test_each_model_has_its_peers():
    chosen = selection("sd-unet llama vit --parts latency --batches 1 --compiled sd-unet llama")
    assert chosen.cells == [
        *(Cell("sd-unet", engine, 2) for engine in ("hekla", "cuda", "compile")),
        *(Cell("llama", engine) for engine in ("hekla", "cuda")),
        *(Cell("vit", engine) for engine in ("hekla", "cuda", "ncnn", "webgpu")),
    ]


def test_an_update_forgets_only_what_it_measures_again(tmp_path):
    words = "bert --batches 1 --parts latency kernels --kernels softmax --engines hekla"
    first = Journal(tmp_path / "run.json", selection(words + " cuda"), update=False)
    first.name_device("Card", "1.0")
    for record in [*first.cells.values(), *first.json["kernels"]["softmax"].values()]:
        record["error"] = 1
    first.save()

    second = Journal(first.path, selection(words), update=True)
    assert [(record["engine"], record.get("error")) for record in second.json["cells"]] == [
        ("hekla", None),
        ("cuda", 1),
    ]
    assert second.json["kernels"] == {"softmax": {"hekla": {}, "cuda": {"error": 1}}}
    assert second.json["passes"] == 2
    with pytest.raises(MeasurementError, match="is of the device Card, not of Another"):
        second.name_device("Another", "1.0")


def test_images_are_timed_after_buffers():
    chosen = selection("minilm esrgan --parts latency storage --batches 1 --engines hekla")
    assert [(cell.model, cell.storage) for cell in chosen.cells] == [
        ("minilm", "buffer"),
        ("minilm", "image"),
        ("esrgan", "buffer"),
    ]


def test_parts_are_chosen_by_name():
    chosen = selection("--parts kernels --kernels product-8192 norm")
    assert (chosen.cells, chosen.experiments, chosen.kernels) == ([], [], ["product-8192x8192x8192", "norm"])


@pytest.mark.parametrize("case", [product(200, 8, 16), convolution(5, 8, 3, 4, 3, stride=2), attention(5, 2, 7, 8)])
def test_a_repeated_batch_passes_unless_a_row_is_misplaced(command, tmp_path, case):
    _, kernel = case
    sample = kernel_sample(kernel, tmp_path)
    outputs = command.outputs(sample.model, **sample.inputs(kernel.batch))
    assert sample.check(outputs, kernel.batch, 1e-2) > 0
    outputs["y"][-1] = outputs["y"][0]
    with pytest.raises(MeasurementError, match="differs"):
        sample.check(outputs, kernel.batch, 1e-2)
    with pytest.raises(MeasurementError, match="differs"):
        sample.check([np.full(kernel.output, np.nan)], kernel.batch, 1e-2)


@pytest.mark.parametrize("name", ["sum-4x16-first", "norm-4x16-first", "sum-4x16-last", "norm-4x16-last"])
def test_the_formulas_along_rows_agree_with_their_models(command, tmp_path, name):
    sample = kernel_sample(dict(along_rows(64, [4]))[f"rows-{name}"], tmp_path)
    assert sample.check(command.outputs(sample.model, **sample.inputs(1)), 1, 1e-2) > 0


def test_a_worker_outlives_an_error_and_returns_after_a_crash_or_a_hang(tmp_path):
    with closing(Worker(tmp_path / "log", time_limit=60)) as worker:
        first = worker.call(os.getpid)
        with pytest.raises(MeasurementError, match="ValueError"):
            worker.call(int, "x")
        assert worker.call(os.getpid) == first

        worker.call(os.write, 2, b"last words\n")
        with pytest.raises(MeasurementError, match="status 3: last words"):
            worker.call(os._exit, 3)
        assert worker.call(os.getpid) != first

        worker.time_limit = 0.1
        with pytest.raises(MeasurementError, match="no answer"):
            worker.call(time.sleep, 60)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [([100, 100, 100], [150, 102.9, 150], True), ([150, 100, 150], [103.1, 103.1, 103.1], False)],
)
def test_two_builds_alternate_and_their_best_rounds_are_compared(capsys, old, new, expected):
    order = []

    def timer(name, times):
        def measure():
            order.append(name)
            return {"runs": len(order), "median_ms": times[order.count(name) - 1]}

        return measure

    assert holds("model", timer("old", old), timer("new", new), rounds=3) == expected
    assert order == ["old", "new", "new", "old", "old", "new"]
    assert ("LOST" not in capsys.readouterr().out) == expected
