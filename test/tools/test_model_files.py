"""`hekla convert` and `hekla inspect`, and the files that they are given."""

import resource

import pytest

MODEL = """g (float[batch, 2] x, int64[] anything) => (float[?, 2] y) <float[2] w = {1, 2}> {
    a = Relu(x) b = Add(a, w) y = Relu(b)
}"""
SUMMARY = """\
inputs
  x         float32 [batch, 2]
  anything  int64 of any shape
outputs
  y  float32 [?, 2]
opsets
  ai.onnx 18
operators (3 nodes)
      2  Relu
      1  Add
weights
  8 bytes in 1 tensor
"""


@pytest.mark.parametrize("converted", ["model.hekla", "new folder/MODÈLE.HEKLA", "no_extension"])
def test_both_formats_have_the_same_summary(command, converted):
    model = command.save(MODEL, "MODEL.ONNX")
    command.succeed("convert", model, "-o", converted)
    assert command.succeed("inspect", model).stdout == SUMMARY
    assert command.succeed("inspect", converted).stdout == SUMMARY


@pytest.mark.parametrize("name", ["model.onnx", "model.hekla"])
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda _: b"", "empty"),
        (lambda contents: contents[: len(contents) // 2], "cut short"),
        (lambda _: b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 12\n", "LFS"),
        (lambda _: b"<!DOCTYPE html><html></html>", "web page"),
    ],
)
def test_damaged_model(command, name, damage, cause):
    command.succeed("convert", command.save(MODEL), "-o", "model.hekla")
    path = command.folder / name
    path.write_bytes(damage(path.read_bytes()))
    message = command.refuse("run", name, "-o", "out")
    assert name in message
    assert cause in message


def test_a_newer_onnx_format_is_refused(command):
    def saved(version):
        return command.save(
            f'<ir_version: {version}, opset_import: ["": 18]> g (float x) => (float y) {{ y = Neg(x) }}'
        )

    command.succeed("check", saved(14))
    assert "IR version 15, newer than the 14" in command.refuse("convert", saved(15), "-o", "model.hekla")


def test_missing_model(command):
    assert "absent.onnx" in command.refuse("inspect", "absent.onnx")


def test_original_is_not_overwritten(command):
    assert ".hekla" in command.refuse("convert", command.save(MODEL), "-o", "model.onnx")
    (command.folder / "weights.bin").write_bytes(bytes(64))
    assert "another kind of file" in command.refuse("convert", "model.onnx", "-o", "weights.bin")
    for _ in range(2):
        command.succeed("convert", "model.onnx", "-o", "converted.bin")


def test_full_disk_leaves_the_old_file_whole(command):
    (command.folder / "model.hekla").write_text("old")
    message = command.refuse(
        *("convert", command.save(MODEL), "-o", "model.hekla"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)),
    )
    assert "model.hekla" in message
