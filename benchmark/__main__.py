"""Times Hekla beside PyTorch on CUDA, ncnn and ONNX Runtime's WebGPU provider, and judges the targets."""

import sys
import tempfile
from pathlib import Path

from benchmark.hekla_program import Hekla
from benchmark.options import benchmark_arguments, select
from benchmark.preparation import Preparation
from benchmark.results import Journal, Results
from benchmark.suite import Suite
from benchmark.tables import blit_table, kernel_table, storage_table, verdict_table
from benchmark.targets import verdicts
from benchmark.worker import MeasurementError


def main() -> int:
    arguments = benchmark_arguments(sys.argv[1:], __doc__)
    selection = select(arguments)
    hekla = Hekla(arguments.hekla, arguments.device, arguments.time_limit)
    try:
        arguments.json.parent.mkdir(parents=True, exist_ok=True)
        journal = Journal(arguments.json, selection, update=arguments.update)
        with tempfile.TemporaryDirectory() as folder:
            suite = Suite(Preparation(hekla, selection, arguments.exports, Path(folder), journal))
            suite.run(arguments.jobs, arguments.profiles)
    except (MeasurementError, OSError, ValueError) as error:
        sys.exit(f"benchmark: {error}")
    results = Results(journal.json)
    judged = [verdict for verdict in verdicts(results) if verdict.met is not None]
    print(
        "",
        *filter(None, [kernel_table(results), storage_table(results), blit_table(results), verdict_table(judged)]),
        sep="\n",
    )
    return 0 if all(verdict.met or verdict.allowed for verdict in judged) and not results.hekla_failures() else 1


if __name__ == "__main__":
    sys.exit(main())
