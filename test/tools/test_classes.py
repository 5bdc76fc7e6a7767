"""`hekla run --top N --labels FILE`."""

import numpy as np
import pytest

RUN = ("run", "model.onnx", "-i", "x=x.npy", "--device", "reference")
LABELS = "tench, Tinca tinca\ncrème brûlée\n\nowl"


def prepare(command, scores, labels=b""):
    command.save("g (float[] x) => (float[] y) { y = Identity(x) }")
    np.save(command.folder / "x.npy", np.float32(scores))
    (command.folder / "labels.txt").write_bytes(labels)


def rows(command, *options):
    return [line.split(maxsplit=2) for line in command.succeed(*RUN, *options).stdout.splitlines()[:-1]]


@pytest.mark.parametrize(
    "labels",
    [
        LABELS.encode(),
        (LABELS + "\n\n").replace("\n", " \r\n").encode("utf-8-sig"),
        LABELS.replace("\n", "\r").encode(),
        LABELS.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + LABELS).encode("utf-16-be"),
    ],
)
def test_labels_as_editors_save_them(command, labels):
    prepare(command, [[2.5, 7, -1, 2.5]], labels)
    assert rows(command, "--top", "3", "--labels", "labels.txt") == [
        ["class", "score", "label"],
        ["1", "7", "crème brûlée"],
        ["0", "2.5", "tench, Tinca tinca"],
        ["3", "2.5", "owl"],
    ]


def test_each_item_of_a_batch_beside_written_outputs(command):
    prepare(command, np.reshape([np.nan, -3, 5, 4], (2, 2, 1, 1)))
    first = [["item", "0"], ["class", "score"], ["1", "-3"], ["0", "nan"]]
    second = [["item", "1"], ["class", "score"], ["0", "5"], ["1", "4"]]
    assert rows(command, "--top", "9", "-o", "out") == first + second
    assert np.load(command.folder / "out/y.npy").shape == (2, 2, 1, 1)


@pytest.mark.parametrize(
    ("scores", "labels", "cause"),
    [
        ([1, 2, 3], b"a\nb\n", '"y" has 3 classes, but --labels has 2 lines'),
        ([1, 2], "é\nb".encode("latin-1"), "UTF-8"),
        ([1, 2], b"\n", "no labels"),
        (np.zeros((1, 2, 2)), b"a\nb", "[batch, classes]"),
    ],
)
def test_refusals(command, scores, labels, cause):
    prepare(command, scores, labels)
    assert cause in command.refuse(*RUN, "--top", "1", "--labels", "labels.txt", "-o", "out")
