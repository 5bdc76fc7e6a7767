"""What `hekla run` writes and says."""

import resource

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

X = np.float32([1, 2])
RUN = ("run", "model.onnx", "-i", "x=x.npy", "--device", "reference")
AWKWARD_NAMES = ["a/b", "a_b", "a_b-2", "a\nb", "../up", "/root", "..", "logits:0", "é" * 200, "é" * 201]


def save_multiples(command, names):
    """The model's outputs are twice its input, three times its input, and so on."""
    nodes = [onnx.helper.make_node("Add", [a, "x"], [b]) for a, b in zip(["x", *names], names, strict=False)]
    x, *outputs = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n"]) for name in ["x", *names])
    graph = onnx.helper.make_graph(nodes, "multiples", [x], outputs)
    command.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 18)]))
    np.save(command.folder / "x.npy", X)


def test_only_the_named_outputs_are_computed(command):
    command.save("""g (float[2] x) => (float[] faulty, float[2] y, float[2] z) <int64[1] far = {5}> {
        faulty = Gather(x, far) y = Neg(x) z = Add(x, x)
    }""")
    np.save(command.folder / "x.npy", X)
    assert "out of range" in command.refuse(*RUN, "-o", "all.npz")
    command.succeed(*RUN, "--output-names", "z", "y", "-o", "some.npz")
    assert {name: y.tolist() for name, y in np.load(command.folder / "some.npz").items()} == {
        "y": [-1, -2],
        "z": [2, 4],
    }
    assert command.succeed(*RUN, "--output-names", "z", "--top", "1").stdout.split()[2] == "1"
    assert 'the model has no output "w"' in command.refuse(*RUN, "--output-names", "w", "-o", "out")


def test_default_device(command):
    save_multiples(command, ["y"])
    result = command.succeed("run", "model.onnx", "-i", "x=x.npy", "-o", "new/folder/")
    assert_array_equal(np.load(command.folder / "new/folder/y.npy"), 2 * X, strict=True)
    assert result.stderr == ""
    [line] = result.stdout.splitlines()
    name, description = command.succeed("devices").stdout.splitlines()[0].removeprefix("0").strip().split(": ", 1)
    assert line.startswith(name)
    assert line.endswith(" ms")
    assert ("not a GPU" in line) == description.startswith("CPU")


def test_output_files_stay_in_the_folder_and_apart(command):
    save_multiples(command, AWKWARD_NAMES)
    notes = command.succeed(*RUN, "-o", "out").stderr
    assert {path.name for path in command.folder.iterdir()} == {"model.onnx", "x.npy", "out"}
    files = {path.stem: np.load(path)[0] - 2 for path in (command.folder / "out").iterdir()}
    assert sorted(files.values()) == list(range(len(AWKWARD_NAMES)))
    for stem, index in files.items():
        name = AWKWARD_NAMES[int(index)]
        assert stem == name or f'output "{name}" is in "{stem}.npy"' in notes
    assert all(files[name] == AWKWARD_NAMES.index(name) for name in ["a_b", "a_b-2", "logits:0"])


def test_archive_keeps_exact_names(command):
    save_multiples(command, AWKWARD_NAMES)
    (command.folder / "out.NPZ").write_text("to be replaced")
    command.succeed(*RUN, "-o", "out.NPZ")
    with np.load(command.folder / "out.NPZ") as archive:
        assert {name: archive[name][0] for name in archive} == {name: i + 2 for i, name in enumerate(AWKWARD_NAMES)}


@pytest.mark.parametrize("output", ["old", "old/all.npz", "fresh/folder", "fresh/all.npz"])
def test_full_disk_leaves_everything_as_it_was(command, output):
    command.save("g (float[1] a, float[n] b) => (float[1] first, float[n] second) { first = Relu(a) second = Relu(b) }")
    np.savez(command.folder / "in.npz", a=X[:1], b=np.ones(10_000, np.float32))
    (command.folder / "old").mkdir()
    for name in ["first.npy", "second.npy", "all.npz"]:
        (command.folder / "old" / name).write_text("old")
    message = command.refuse(
        *("run", "model.onnx", "-i", "in.npz", "--device", "reference", "-o", output),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
    )
    assert f'cannot write "{output if output.endswith(".npz") else output + "/second.npy"}"' in message


def test_obstacles_at_the_destination(command):
    save_multiples(command, ["y", "z"])
    (command.folder / "out/z.npy").mkdir(parents=True)
    assert "out/z.npy" in command.refuse(*RUN, "-o", "out")
    assert 'into "model.onnx"' in command.refuse(*RUN, "-o", "model.onnx")
    assert "has 2 outputs" in command.refuse(*RUN, "-o", "y.npy")


def test_a_single_output_goes_to_the_file_that_is_named(command):
    save_multiples(command, ["y"])
    command.succeed(*RUN, "-o", "result.NPY")
    assert_array_equal(np.load(command.folder / "result.NPY"), 2 * X, strict=True)


def test_failed_run_makes_no_folder(command):
    save_multiples(command, ["y"])
    assert '"x"' in command.refuse("run", "model.onnx", "--device", "reference", "-o", "out")
    assert "nonesuch" in command.refuse("run", "model.onnx", "-i", "x=x.npy", "--device", "nonesuch", "-o", "out")


@pytest.mark.parametrize(
    ("precision", "value", "warns"), [("fp16", 1, False), ("fp16", np.nan, True), ("fp32", np.nan, False)]
)
def test_warning_of_values_that_are_not_finite(command, precision, value, warns):
    save_multiples(command, ["y"])
    np.save(command.folder / "x.npy", np.float32([0, value]))
    result = command.succeed(*RUN, "-o", "out", "--precision", precision)
    assert ('warning: output "y"' in result.stderr) == warns


@pytest.mark.parametrize(("to", "warns"), [(10, True), (1, False)])
def test_warning_of_an_overflow_in_the_models_own_halves(command, to, warns):
    command.save(f"g (float[2] x) => (float[2] y) {{ h = Cast<to = {to}>(x) e = Exp(h) y = Cast<to = 1>(e) }}")
    np.save(command.folder / "x.npy", np.float32([0, 100]))
    assert ('warning: output "y"' in command.succeed(*RUN, "-o", "out").stderr) == warns


@pytest.mark.parametrize(
    ("declared", "precision", "warns"), [("float", "fp16", True), ("float16", "fp16", True), ("float", "fp32", False)]
)
def test_warning_of_an_input_that_saturates(command, declared, precision, warns):
    negation = "n = Constant<value = float[2, 2] {-1, 0, 0, -1}>() m = CastLike(n, x) y = MatMul(x, m)"
    command.save(f"g ({declared}[2] x) => ({declared}[2] y) {{ {negation} }}")
    np.save(command.folder / "x.npy", np.float32([0, -1e6]))
    result = command.succeed("run", "model.onnx", "-i", "x=x.npy", "-o", "y.npy", "--precision", precision)
    assert ('warning: input "x"' in result.stderr) == warns
    assert np.load(command.folder / "y.npy")[1] == (65504 if warns else 1e6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "subcommand"),
        (["rnu"], "rnu"),
        (["run", "model.onnx"], "--output"),
        (["run", "model.onnx", "-o", "out", "--precision", "int8"], "int8"),
    ],
)
def test_wrong_usage(command, arguments, cause):
    assert cause in command.refuse(*arguments)
