"""Runs a model's cases on Hekla and on ONNX Runtime, and judges them."""

import dataclasses
import math
import tempfile
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import numpy as np

from zoo.accuracy import TOLERANCES, onnx_runtime, relative_error
from zoo.arithmetic import share_of_arithmetic
from zoo.catalog import MODELS
from zoo.inputs import Tensors, describe_shape
from zoo.program import Program, ProgramError
from zoo.store import Store
from zoo.trials import Case, Setting

LARGEST_FP32_SHARE = 0.1


@dataclass(frozen=True)
class Outcome:
    shape: str
    precision: str
    passed: bool
    error: float = math.inf
    score: float | None = None
    failure: str | None = None


@dataclass
class Report:
    name: str
    source: str = ""
    trained: bool = False
    measure: str | None = None
    least_score: float = 1.0
    bounds_error: bool = True
    keep_fp32: str | None = None
    fp32_share: float = 0.0
    outcomes: list[Outcome] = field(default_factory=list)
    failure: str | None = None
    seconds: float = 0.0

    @property
    def passed(self) -> bool:
        return self.failure is None and all(outcome.passed for outcome in self.outcomes)


def judge(case: Case, precision: str, actual: Tensors, expected: Tensors) -> Outcome:
    shape, measure = describe_shape(case.inputs), case.measure
    error = (measure.error if measure else relative_error)(actual, expected)
    close = error <= TOLERANCES[precision]
    if measure is None:
        return Outcome(shape, precision, close, error)
    score = measure.score(actual, expected)
    close_enough = close if measure.bounds_error else math.isfinite(error)
    return Outcome(shape, precision, close_enough and score >= measure.least, error, score)


def attempt(program: Program, file: Path, case: Case, precision: str, expected: Tensors) -> Outcome:
    try:
        actual = case.drive(partial(program.run, file, precision=precision), case.inputs)
    except ProgramError as error:
        return Outcome(describe_shape(case.inputs), precision, passed=False, failure=str(error))
    return judge(case, precision, actual, expected)


def prepare(name: str, store: Store, *, seeded: bool) -> tuple[Path, list[Case]]:
    """Gives the model's file and cases, and leaves their inputs in its folder for `hekla compare`."""
    model, folder = MODELS[name], store.root / name
    file = model.source.onnx_file(folder, seeded=seeded)
    publication = model.source.publication(seeded=seeded)
    cases = model.trial(Setting(store, file, trained=publication is not None and publication.trained))
    folder.mkdir(parents=True, exist_ok=True)
    for case in cases:
        np.savez(folder / f"{describe_shape(case.inputs)}.npz", allow_pickle=False, **case.inputs)
    return file, cases


def evaluate(
    name: str, program: Program, store: Store, *, seeded: bool = False, precisions: Iterable[str] = tuple(TOLERANCES)
) -> Report:
    """The first case runs from a `.hekla` file, the others from the ONNX file. `program` may overrule the pattern."""
    file, cases = prepare(name, store, seeded=seeded)
    start = time.monotonic()
    report = Report(name)
    if publication := MODELS[name].source.publication(seeded=seeded):
        report.source, report.trained = publication.describe(), publication.trained
        report.keep_fp32 = MODELS[name].keep_fp32
    if program.keep_fp32 is not None:
        report.keep_fp32 = program.keep_fp32 or None
    if measure := cases[0].measure:
        report.measure = measure.description
        report.least_score = measure.least
        report.bounds_error = measure.bounds_error
    if report.keep_fp32:
        report.fp32_share = max(share_of_arithmetic(file, case, report.keep_fp32) for case in cases)
        if report.fp32_share > LARGEST_FP32_SHARE:
            report.failure = f"the pattern covers {report.fp32_share:.1%} of the arithmetic, more than a tenth"
    program = dataclasses.replace(program, keep_fp32=report.keep_fp32)

    reference = onnx_runtime(file)
    with tempfile.TemporaryDirectory() as folder:
        converted = program.convert(file, Path(folder, "model.hekla"))
        for case in cases:
            expected = case.drive(reference, case.inputs)
            path = converted if case is cases[0] else file
            report.outcomes += [attempt(program, path, case, precision, expected) for precision in precisions]
    report.seconds = time.monotonic() - start
    return report
