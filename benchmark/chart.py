"""The README's charts, as SVG."""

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


def bar_chart(title: str, legend: dict[str, str], groups: dict[str, dict[str, float]]) -> str:
    """`legend` has each engine's colour. A group has its own scale, from zero to its longest bar."""
    shapes = [text(MARGIN, 24, title, bold=True)]
    for index, (engine, color) in enumerate(legend.items()):
        x = MARGIN + index * LEGEND_STEP
        shapes += [box(x, 36, ROW - 3, color), text(x + ROW + 2, 46, engine)]
    y = TOP
    for name, bars in groups.items():
        shapes.append(text(MARGIN, y + 10, name, bold=True))
        for engine, value in bars.items():
            length = LONGEST_BAR * value / max(bars.values())
            label = text(BARS_LEFT + length + 5, y + 10, figure(value), bold=engine == ENGINES["hekla"])
            shapes += [box(BARS_LEFT, y, length, legend[engine]), label]
            y += ROW
        y += GAP
    size = f'width="{WIDTH}" height="{y}"'
    style = 'font-family="sans-serif" font-size="12" fill="#222"'
    head = f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {WIDTH} {y}" {style}>'
    return "\n".join([head, f'<rect {size} fill="#fff"/>', *shapes, "</svg>\n"])


def chart(results: Results) -> str:
    """The time of each engine at batch 1."""
    tried = {cell.engine for cell in results.cells()}
    groups = {}
    for model, workload in WORKLOADS.items():
        times = {name: time for engine, name in ENGINES.items() if (time := results.milliseconds(Cell(model, engine)))}
        if workload.main and ENGINES["hekla"] in times:
            groups[workload.title] = times
    title = f"Milliseconds at batch 1 in fp16, host to host, on {results.json['device']}. Shorter is better."
    return bar_chart(title, {name: COLORS[engine] for engine, name in ENGINES.items() if engine in tried}, groups)
