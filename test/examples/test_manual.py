"""The code on the hosts' pages is that of the examples, which other tests run."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("page", ["api", "c", "vulkan-host", "python", "onnxruntime", "ray"])
def test_code_is_from_an_example(page):
    examples = [
        path.read_text() for path in (ROOT / "examples").rglob("*") if path.suffix in (".c", ".cpp", ".py", ".txt")
    ]
    blocks = re.findall(r"```(?:c|cpp|cmake|python)\n(.*?)```", (ROOT / f"docs/{page}.md").read_text(), re.DOTALL)
    assert blocks
    for block in blocks:
        assert any("".join(block.split()) in "".join(example.split()) for example in examples), block
