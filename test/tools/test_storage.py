"""`--storage`, `hekla inspect --plan` and `hekla cache`."""

import json
import os

import hekla

MODEL = """g (float[1, 9, 9, 8] x) => (float[1, 9, 9, 8] y) {
  planes = Transpose<perm = [0, 3, 1, 2]>(x)
  a = MaxPool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(planes)
  b = Softmax<axis = 1>(a)
  c = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1]>(b)
  y = Transpose<perm = [0, 2, 3, 1]>(c)
}"""


def test_bench_counts_the_tensors_in_images(command):
    for storage, count in [("buffer", 0), ("image", 2)]:
        report = command.succeed("bench", command.save(MODEL), "--storage", storage, "--runs", "1", "--json").stdout
        assert json.loads(report)["image_tensors"] == count


def test_the_plan_shows_storage_and_needs_no_conversions(command):
    lines = command.succeed("inspect", command.save(MODEL), "--plan", "--storage", "image").stdout.splitlines()
    tensors = [line.split() for line in lines if line.split()[0][1:].isdigit() and line.split()[0][0] == "t"]
    assert sorted((words[1], words[4].rstrip(":")) for words in tensors) == [
        ("activation", "image"),
        ("activation", "image"),
        ("input", "buffer"),
        ("output", "buffer"),
    ]
    assert [line.rsplit("|")[-1].strip() for line in lines if "->" in line][1:] == ["a", "b", "c"]


def test_cache_shows_and_clears_only_its_own_files(command):
    environment = os.environ | {"HEKLA_CACHE_DIR": str(command.folder)}

    def files(*options):
        lines = command.call("cache", *options, env=environment).stdout.splitlines()
        assert lines[0].split(maxsplit=1) == ["folder", str(command.folder)]
        return {line.split()[0]: int(line.split()[1]) for line in lines[1:]}

    assert command.call("bench", command.save(MODEL), "--runs", "1", env=environment).returncode == 0
    # Cooperative matrices are probed for their layout, by one more shader.
    probes = int(hekla.Device().info.cooperative_matrices)
    assert files() == {"shaders": 3 + probes, "pipelines": 1, "tuning": 0, "devices": probes}
    assert files("--clear") == {"shaders": 0, "pipelines": 0, "tuning": 0, "devices": 0}
    assert [path.name for path in command.folder.iterdir()] == ["model.onnx"]
