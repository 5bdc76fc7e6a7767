"""The code on the hosts' pages is that of the examples, which other tests run, and links are whole."""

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


@pytest.mark.parametrize("page", sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]), ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)
    for name, anchor in re.findall(r"\]\(([^:#)]*)#?([^:)]*)\)", prose):
        text = (page.parent / name if name else page).read_text()
        titles = re.findall(r"^#+ (.+)", text.lower(), re.MULTILINE)
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title).replace(" ", "-") for title in titles], name


def test_what_a_kernel_can_use_exists():
    section = (ROOT / "CONTRIBUTING.md").read_text().partition("## What a kernel can use")[2]
    files = [*ROOT.glob("shaders/*"), *ROOT.glob("backend/execution/*"), *ROOT.glob("ops/**/*.hpp")]
    known = set(re.findall(r"\w+", " ".join(path.name + " " + path.read_text() for path in files)))
    named = set(re.findall(r"\w+", " ".join(re.findall(r"`(.+?)`", section))))
    assert len(named) > 40
    assert named - known == set()
