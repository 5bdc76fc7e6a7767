"""Memory stays flat, and a model may be larger than 2 GiB."""

import ctypes
import itertools
import resource
from pathlib import Path

import numpy as np
import onnx
import pytest
from residual_network import residual_network

import hekla
from zoo.inputs import images

# A leak of a kilobyte in each of 10,000 runs would be twice this.
MOST_GROWTH = 4 << 20


def resident_bytes():
    ctypes.CDLL(None).malloc_trim(0)
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize()


def check_flat(step, count):
    """The first steps fill the caches, which are bounded."""
    for index in range(count // 4):
        step(index)
    before = resident_bytes()
    for index in range(count // 4, count // 4 + count):
        step(index)
    growth = resident_bytes() - before
    print(f"{growth / 1024:+.0f} KiB over {count} steps")
    assert growth < MOST_GROWTH


def test_over_10000_runs_with_the_same_bits():
    session, inputs = hekla.Session(residual_network().SerializeToString(), precision="fp16"), images(1, 16, 16)
    seen = set()
    check_flat(lambda _: seen.add(b"".join(y.tobytes() for y in session.run(inputs).values())), 10_000)
    assert len(seen) == 1


def test_over_1000_shapes():
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["": 18]> g (float[m, n] x) => (float[m, m] y) {
        a = Softmax(x) b = Transpose(x) c = MatMul(a, b) y = Relu(c)
    }""")
    session = hekla.Session(model.SerializeToString())
    # Shuffled, so that the first steps meet the kernels that all of them need.
    shapes = np.random.default_rng(0).permutation(list(itertools.product(range(17, 117, 2), range(129, 179, 2))))

    def step(index):
        assert np.allclose(session.run({"x": np.ones(shapes[index], np.float32)})["y"], 1)

    check_flat(step, 1000)


@pytest.mark.parametrize("given", [True, False], ids=["on a given device", "on the default device"])
def test_over_200_sessions(given):
    model, inputs = residual_network().SerializeToString(), images(1, 16, 16)
    device = hekla.Device() if given else None
    check_flat(lambda _: hekla.Session(model, device=device).run(inputs), 200)


def test_model_of_over_2_gib(command):
    tables, rows, width = 9, 1 << 16, 1024
    nodes = " ".join(f"r{index} = Gather(w{index}, i)" for index in range(tables))
    model = onnx.parser.parse_model(f"""<ir_version: 10, opset_import: ["": 18]> g (int64[1] i) => (float[?, ?] y) {{
        {nodes} y = Concat<axis = 0>({", ".join(f"r{index}" for index in range(tables))})
    }}""")
    with (command.folder / "weights").open("wb") as file:
        for index in range(tables):
            weight = model.graph.initializer.add(name=f"w{index}", data_type=onnx.TensorProto.FLOAT, dims=[rows, width])
            weight.data_location = onnx.TensorProto.EXTERNAL
            for key, value in {"location": "weights", "offset": file.tell()}.items():
                weight.external_data.add(key=key, value=str(value))
            (np.arange(rows, dtype=np.float32) + index * rows).repeat(width).tofile(file)
    command.succeed("convert", command.save(model), "-o", "model.hekla")
    assert (command.folder / "model.hekla").stat().st_size > 2 << 30
    for name in ("model.onnx", "model.hekla"):
        y = hekla.Session(command.folder / name).run({"i": [-1]})["y"]
        assert (y == (np.arange(1, tables + 1) * rows - 1)[:, None]).all()
