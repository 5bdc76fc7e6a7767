"""A published transformer, which is a download of 90 MB."""

import onnxruntime
import pytest

import hekla
from zoo.accuracy import expected_outputs, relative_error, run_session, session_options
from zoo.evaluation import evaluate
from zoo.program import Program
from zoo.store import DEFAULT_EXPORTS, Store


def test_it_meets_its_measure(program):
    report = evaluate("minilm", Program(program), Store(DEFAULT_EXPORTS))
    assert report.passed, report
    assert len(report.outcomes) == 4


def test_in_images_it_passes_validation(program, monkeypatch):
    monkeypatch.setenv("HEKLA_VALIDATE", "1")
    in_images = Program(program, options=("--storage", "image"))
    report = evaluate("minilm", in_images, Store(DEFAULT_EXPORTS), precisions=["fp16"])
    assert report.passed, report


@pytest.mark.parametrize("ranged", [False, True], ids=["exact plan", "plan for a range"])
def test_sessions_that_met_the_same_shapes_give_the_same_bits_in_every_run(minilm, ranged):
    model, inputs = minilm
    sessions = [hekla.Session(model, precision="fp16") for _ in range(2)]
    for session in sessions if ranged else []:
        session.run({name: x[:1, :5] for name, x in inputs.items()})
    results = [session.run(inputs) for session in sessions * 2]
    assert relative_error(results[0], expected_outputs(model, inputs)) < 1e-2
    assert len({outputs["last_hidden_state"].tobytes() for outputs in results}) == 1


def test_it_runs_wholly_inside_the_provider(minilm, monkeypatch):
    model, inputs = minilm
    monkeypatch.setenv("HEKLA_SOFTWARE_DEVICES", "1")
    onnxruntime.register_execution_provider_library("hekla", hekla.onnxruntime.get_library_path())
    names = hekla.onnxruntime.get_ep_names()
    options = session_options()
    options.add_provider_for_devices([own for own in onnxruntime.get_ep_devices() if own.ep_name in names], {})
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(model, options, enable_fallback=False)
    assert relative_error(run_session(session, inputs), expected_outputs(model, inputs)) <= 1e-4
