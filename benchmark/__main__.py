"""Times Hekla beside PyTorch under a CUDA graph, ncnn and ONNX Runtime's WebGPU provider, and judges the targets."""

import sys
import tempfile
from pathlib import Path

from benchmark.hekla_program import Hekla
from benchmark.options import benchmark_arguments, select
from benchmark.results import Results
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
        with tempfile.TemporaryDirectory() as folder:
            suite = Suite(hekla, selection, arguments.exports, Path(folder), arguments.json)
            results = Results(suite.run(arguments.jobs))
    except (MeasurementError, OSError) as error:
        sys.exit(f"benchmark: {error}")
    judged = [verdict for verdict in verdicts(results) if verdict.met is not None]
    print(
        "",
        *filter(None, [kernel_table(results), storage_table(results), blit_table(results), verdict_table(judged)]),
        sep="\n",
    )
    return 0 if all(verdict.met for verdict in judged) and not results.hekla_failures() else 1


if __name__ == "__main__":
    sys.exit(main())
