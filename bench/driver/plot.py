"""Draws Tilery's speed over that of the fastest peer, for each row that has a peer, as an SVG."""

import math
from html import escape
from typing import NamedTuple

from results import Json, fastest_peers, heading

LEFT, RIGHT, WIDTH, TOP, ROW_HEIGHT = 380, 740, 960, 74, 17
AHEAD, BEHIND = "#2a6fb0", "#c8553d"


class Bar(NamedTuple):
    label: str
    peer: str
    ratio: Json


class Axis:
    """A logarithmic scale between two powers of two. It holds every bar, so none is cut short."""

    def __init__(self, bars: list[Bar]) -> None:
        exponents = [math.log2(ratio) for bar in bars for ratio in bar.ratio.values()]
        self.first, self.last = math.floor(min([-1, *exponents])), math.ceil(max([1, *exponents]))
        self.ticks = [2.0**exponent for exponent in range(self.first, self.last + 1)]

    def __call__(self, ratio: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * (math.log2(ratio) - self.first) / (self.last - self.first), 1)


def text(x: float, y: float, words: str, anchor: str) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{escape(words)}</text>'


def bar_elements(bar: Bar, x_of: Axis, y: int) -> list[str]:
    ratio = bar.ratio["median"]
    start, end = sorted((x_of(1), x_of(ratio)))
    return [
        text(LEFT - 8, y + 4, bar.label, "end"),
        f'<path d="M{start} {y}H{end}" stroke="{AHEAD if ratio >= 1 else BEHIND}" stroke-width="11"/>',
        f'<path d="M{x_of(bar.ratio["low"])} {y}H{x_of(bar.ratio["high"])}" stroke="black"/>',
        text(RIGHT + 8, y + 4, f"{ratio:.2f}× {bar.peer}", "start"),
    ]


def plot(suites: list[Json], machine: str) -> str:
    bars = [Bar(heading(row), peer["name"], peer["ratio"]) for row, peer in fastest_peers(suites)]
    x_of = Axis(bars)
    bottom = TOP + ROW_HEIGHT * len(bars)
    elements = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom}" font-family="sans-serif" '
        'font-size="12">',
        '<rect width="100%" height="100%" fill="white"/>',
        text(WIDTH / 2, 18, "Tilery's speed over that of the fastest peer, with its quartiles", "middle"),
        text(WIDTH / 2, 36, machine, "middle"),
    ]
    for tick in x_of.ticks:
        elements.append(text(x_of(tick), TOP - 16, f"{tick:.3g}×", "middle"))
        elements.append(f'<path d="M{x_of(tick)} {TOP - 11}V{bottom - 6}" stroke="{"#555" if tick == 1 else "#ddd"}"/>')
    for index, bar in enumerate(bars):
        elements += bar_elements(bar, x_of, TOP + ROW_HEIGHT * index)
    return "\n".join([*elements, "</svg>", ""])
