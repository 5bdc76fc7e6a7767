"""`hekla tune`."""

import json
import os

DEPTHWISE = """g (float[1, 8, 9, 9] x, float[8, 1, 3, 3] w) => (float[1, 8, 7, 7] y) {
    y = Conv<group = 8>(x, w)
}"""
MATMUL = "g (float[40, 24] a, float[24, 40] b) => (float[40, 40] y) { y = MatMul(a, b) }"


def test_later_runs_take_the_stored_variant(command, monkeypatch):
    monkeypatch.setenv("HEKLA_CACHE_DIR", os.fspath(command.folder / "cache"))
    model = command.save(MATMUL)
    _, task, *variants, total = command.succeed("tune", model, "--all").stdout.splitlines()
    assert len(variants) > 1
    assert sum(variant.endswith("(usual)") for variant in variants) == 1
    assert "stored for" in total
    kernel = json.loads(command.succeed("profile", model, "--json").stdout)["dispatches"][0]["kernel"]
    assert kernel.endswith(f"({task.split(': ')[1]})")


def test_a_cache_that_cannot_be_written_is_an_error(command, monkeypatch):
    model = command.save(DEPTHWISE)
    monkeypatch.setenv("HEKLA_CACHE_DIR", os.fspath(command.folder / model / "cache"))
    assert "cannot write to the cache folder" in command.refuse("tune", model)
