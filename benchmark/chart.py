"""The README's chart: the time of each engine at batch 1, as SVG."""

from html import escape

from benchmark.results import Results
from benchmark.targets import figure
from benchmark.workloads import ENGINES, WORKLOADS, Cell

# Told apart in every common kind of colour blindness.
COLORS = {"hekla": "#d55e00", "cuda": "#009e73", "compile": "#56b4e9", "ncnn": "#0072b2", "webgpu": "#999999"}
WIDTH = 760
MARGIN = 16
BARS_LEFT = 130
LONGEST_BAR = 540
ROW = 15
GAP = 14
LEGEND_STEP = 145
TOP = 64


def text(x: float, y: float, words: str, *, bold: bool = False) -> str:
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x:.0f}" y="{y:.0f}"{weight}>{escape(words)}</text>'


def box(x: float, y: float, width: float, color: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.1f}" height="{ROW - 3}" fill="{color}"/>'


def chart(results: Results) -> str:
    """Each model has its own scale, which starts at zero and ends at its slowest engine."""
    title = f"Milliseconds at batch 1 in fp16, host to host, on {results.json['device']}. Shorter is better."
    shapes = [text(MARGIN, 24, title, bold=True)]
    tried = {cell.engine for cell in results.cells()}
    for index, engine in enumerate(engine for engine in ENGINES if engine in tried):
        x = MARGIN + index * LEGEND_STEP
        shapes += [box(x, 36, ROW - 3, COLORS[engine]), text(x + ROW + 2, 46, ENGINES[engine])]
    y = TOP
    for model, workload in WORKLOADS.items():
        times = {engine: time for engine in ENGINES if (time := results.milliseconds(Cell(model, engine)))}
        if not workload.main or "hekla" not in times:
            continue
        shapes.append(text(MARGIN, y + 10, workload.title, bold=True))
        for engine, time in times.items():
            length = LONGEST_BAR * time / max(times.values())
            label = text(BARS_LEFT + length + 5, y + 10, figure(time), bold=engine == "hekla")
            shapes += [box(BARS_LEFT, y, length, COLORS[engine]), label]
            y += ROW
        y += GAP
    size = f'width="{WIDTH}" height="{y}"'
    style = 'font-family="sans-serif" font-size="12" fill="#222"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y}" {style}>'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])
