"""Line and bar charts as inline SVG."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

WIDTH, HEIGHT = 520, 320
LEFT, RIGHT, TOP, BOTTOM = 62, 500, 14, 274
# Okabe and Ito's colours, which stay apart with any colour vision.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
GREY = "#777777"


def colour(number: int) -> str:
    return COLOURS[number % len(COLOURS)]


@dataclass(frozen=True)
class Line:
    name: str
    points: Sequence[tuple[float, float]]
    colour: str
    # Whether it was measured. If not, it is dashed and has no markers.
    measured: bool = True


@dataclass(frozen=True)
class Axis:
    label: str
    logarithmic: bool = True

    def ticks(self, values: Sequence[float]) -> list[float]:
        if self.logarithmic:
            low = math.floor(math.log2(min(values)) + 1e-9)
            high = max(low + 1, math.ceil(math.log2(max(values)) - 1e-9))
            stride = math.ceil((high - low) / 7)
            return [2.0**power for power in range(low, high + stride, stride)]
        unit = 10.0 ** math.floor(math.log10(max(values) / 5))
        step = next(unit * size for size in (1, 2, 5, 10) if 6 * unit * size >= max(values))
        return [step * n for n in range(math.ceil(max(values) / step) + 1)]

    def share(self, value: float, ticks: Sequence[float]) -> float:
        if self.logarithmic:
            return math.log(value / ticks[0]) / math.log(ticks[-1] / ticks[0])
        return value / ticks[-1]


def label(x: float, y: float, words: str, anchor: str = "middle") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}">{escape(words)}</text>'


def figure(title: str, parts: Sequence[str], legend: Mapping[str, str], height: int) -> str:
    keys = "".join(
        f'<li><span style="color:{shade}">■</span> {escape(name)}</li>'
        for name, shade in legend.items()
    )
    return (
        f"<figure><figcaption>{escape(title)}</figcaption>"
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" role="img" '
        f'font-size="12">{"".join(parts)}</svg><ul>{keys}</ul></figure>'
    )


def line_chart(title: str, lines: Sequence[Line], across: Axis, up: Axis) -> str:
    x_ticks = across.ticks([x for line in lines for x, _ in line.points])
    y_ticks = up.ticks([y for line in lines for _, y in line.points])

    def x_of(value: float) -> float:
        return round(LEFT + (RIGHT - LEFT) * across.share(value, x_ticks), 1)

    def y_of(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * up.share(value, y_ticks), 1)

    parts = [
        label((LEFT + RIGHT) / 2, HEIGHT - 8, across.label),
        f'<g transform="rotate(-90)">{label(-(TOP + BOTTOM) / 2, 14, up.label)}</g>',
    ]
    for tick in x_ticks:
        parts.append(f'<path d="M{x_of(tick)} {TOP}V{BOTTOM}" stroke="#ddd"/>')
        parts.append(label(x_of(tick), BOTTOM + 16, f"{tick:g}"))
    for tick in y_ticks:
        parts.append(f'<path d="M{LEFT} {y_of(tick)}H{RIGHT}" stroke="#ddd"/>')
        parts.append(label(LEFT - 6, y_of(tick) + 4, f"{tick:g}", "end"))
    for line in lines:
        places = [(x_of(x), y_of(y)) for x, y in line.points]
        path = " ".join(f"{x},{y}" for x, y in places)
        dashes = "" if line.measured else ' stroke-dasharray="5 4"'
        parts.append(
            f'<polyline points="{path}" fill="none" stroke="{line.colour}" '
            f'stroke-width="2"{dashes}/>'
        )
        if line.measured:
            parts += [f'<circle cx="{x}" cy="{y}" r="4" fill="{line.colour}"/>' for x, y in places]
    return figure(title, parts, {line.name: line.colour for line in lines if line.name}, HEIGHT)


def bar_chart(title: str, series: Mapping[str, Mapping[str, float]]) -> str:
    """One group of bars per key of the inner mappings, with a bar for each series."""
    start, thickness = 90, 14
    longest = max(value for values in series.values() for value in values.values())
    parts = []
    y = TOP
    for group in dict.fromkeys(group for values in series.values() for group in values):
        parts.append(label(start - 6, y + thickness * len(series) / 2 + 4, group, "end"))
        for number, values in enumerate(series.values()):
            if group in values:
                length = (RIGHT - start - 30) * values[group] / longest
                parts.append(
                    f'<rect x="{start}" y="{y}" width="{length:.1f}" height="{thickness - 2}" '
                    f'fill="{colour(number)}"/>'
                )
                parts.append(label(start + length + 4, y + 10, f"{values[group]:.1f}", "start"))
            y += thickness
        y += 8
    return figure(title, parts, {name: colour(n) for n, name in enumerate(series)}, y)
