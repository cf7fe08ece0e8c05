"""Draws Tilery's speed over that of the fastest peer, for each row that has a peer, as an SVG."""

import math
from html import escape
from typing import NamedTuple

from results import Json, heading

PEER_NAMES = ("torch", "onednn", "dnnl", "openblas", "xsmm", "onnx", "openmp")
TICKS = (0.5, 0.7, 1, 1.5, 2, 3, 5, 8)
LEFT, RIGHT, WIDTH, TOP, ROW_HEIGHT = 300, 660, 880, 56, 17
AHEAD, BEHIND = "#2a6fb0", "#c8553d"


class Bar(NamedTuple):
    label: str
    peer: str
    ratio: Json


def bars_of(suites: list[Json]) -> list[Bar]:
    bars = []
    for row in (row for suite in suites for row in suite["rows"]):
        peers = [c for c in row["contenders"][1:] if any(name in c["name"].lower() for name in PEER_NAMES)]
        if peers:
            fastest = min(peers, key=lambda peer: peer["ratio"]["median"])
            bars.append(Bar(heading(row), fastest["name"], fastest["ratio"]))
    return bars


def x_of(ratio: float) -> float:
    """On a logarithmic scale, which ends at the last ticks."""
    share = math.log(ratio / TICKS[0]) / math.log(TICKS[-1] / TICKS[0])
    return round(LEFT + (RIGHT - LEFT) * min(max(share, 0), 1), 1)


def text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def bar_elements(bar: Bar, y: int) -> list[str]:
    ratio = bar.ratio["median"]
    start, end = sorted((x_of(1), x_of(ratio)))
    return [
        text(LEFT - 8, y + 4, bar.label, "end"),
        f'<path d="M{start} {y}H{end}" stroke="{AHEAD if ratio >= 1 else BEHIND}" stroke-width="11"/>',
        f'<path d="M{x_of(bar.ratio["low"])} {y}H{x_of(bar.ratio["high"])}" stroke="black"/>',
        text(RIGHT + 8, y + 4, f"{ratio:.2f}× {bar.peer}", "start"),
    ]


def plot(suites: list[Json]) -> str:
    bars = bars_of(suites)
    bottom = TOP + ROW_HEIGHT * len(bars)
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom}" font-family="sans-serif" '
        'font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(WIDTH / 2, 18, "Tilery's speed over that of the fastest peer, with its quartiles", "middle"),
    ]
    for tick in TICKS:
        elements.append(text(x_of(tick), TOP - 16, f"{tick}×", "middle"))
        elements.append(f'<path d="M{x_of(tick)} {TOP - 11}V{bottom - 6}" stroke="{"#555" if tick == 1 else "#ddd"}"/>')
    for index, bar in enumerate(bars):
        elements += bar_elements(bar, TOP + ROW_HEIGHT * index)
    return "\n".join([*elements, "</svg>", ""])
