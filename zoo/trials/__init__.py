"""What each model is fed, how it is driven and what is asked of its outputs."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from zoo.accuracy import Run
from zoo.inputs import Tensors
from zoo.measures import Measure
from zoo.store import Store


def run_once(run: Run, inputs: Tensors) -> Tensors:
    return run(inputs)


@dataclass(frozen=True)
class Case:
    inputs: Tensors
    drive: Callable[[Run, Tensors], Tensors] = run_once
    """Uses an engine as an application would, and returns what is compared."""
    measure: Measure | None = None


@dataclass(frozen=True)
class Setting:
    store: Store
    file: Path
    trained: bool
    """If not, nothing may be downloaded."""


Trial = Callable[[Setting], list[Case]]
