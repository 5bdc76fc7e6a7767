"""Compares `hekla run` with ONNX Runtime on the CPU, by relative L2 error."""

import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from zoo.accuracy import TOLERANCES, expected_outputs, relative_error
from zoo.catalog import MODELS
from zoo.inputs import describe_shape
from zoo.options import model_parser
from zoo.program import Program, ProgramError

ROW = "{:<12} {:<8} {:<12} {:<7} {:<10} {:>8} {:>8}  {}"


def compare(program: Program, name: str, exports: Path, *, seeded: bool) -> Iterator[bool]:
    """Prints a row for each shape, kind of file and precision, and yields whether it is within its tolerance."""
    model = MODELS[name]
    onnx_file = model.source.onnx_file(exports / name, seeded=seeded)
    with tempfile.TemporaryDirectory() as folder:
        files = [onnx_file, program.convert(onnx_file, Path(folder, "model.hekla"))]
        for inputs in model.cases:
            expected = expected_outputs(onnx_file, inputs)
            for file in files:
                for precision, tolerance in TOLERANCES.items():
                    error = relative_error(program.run(file, inputs, precision), expected)
                    passed = error <= tolerance
                    case = [name, "seeded" if seeded else "trained", describe_shape(inputs), file.suffix, precision]
                    print(ROW.format(*case, f"{error:.1e}", f"{tolerance:.0e}", "ok" if passed else "MISS"), flush=True)
                    yield passed


def main() -> int:
    parser = model_parser(__doc__, MODELS)
    parser.add_argument("--seeded", action="store_true", help="export with seeded weights; needs no network")
    arguments = parser.parse_args()
    program = Program(arguments.hekla, arguments.device)

    print(ROW.format("model", "weights", "input", "file", "precision", "error", "limit", "").rstrip(), flush=True)
    results: list[bool] = []
    for name in arguments.names:
        try:
            results.extend(compare(program, name, arguments.exports, seeded=arguments.seeded))
        except ProgramError as error:
            print(f"{name:<12} FAILED: {error}", flush=True)
            results.append(False)
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
