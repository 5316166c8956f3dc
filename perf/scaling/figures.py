"""The report's figures. Only this module needs matplotlib."""

from __future__ import annotations

import io
import itertools
import math
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import matplotlib
from analysis import Point, Series, Study, grouped
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullLocator, PercentFormatter
from records import PHASES, Projection, Spread

# Okabe and Ito's colours, which readers with any colour vision can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
PHASE_COLOURS = ("#0072B2", "#E69F00", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#F0E442", "0.5")
HEIGHT = 3.1
MARKERS = "osD^v<>"
GUIDE: dict[str, Any] = {"color": "0.55", "linestyle": "--", "linewidth": 1}
SETTINGS: dict[Any, Any] = {
    "font.size": 10,
    "legend.fontsize": 9,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "0.9",
    # A dollar sign in a name is not a formula.
    "text.parse_math": False,
    # Text stays editable, and journals refuse the default Type 3 fonts.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "plait",
}
matplotlib.rcParams.update(SETTINGS)


@dataclass(frozen=True)
class Drawing:
    name: str
    caption: str
    svg: bytes
    pdf: bytes


def new_axes(across: str, up: str, height: float = HEIGHT) -> Axes:
    axes = Figure(figsize=(5, height)).add_subplot()
    axes.set(xlabel=across, ylabel=up)
    axes.grid(True)
    return axes


def finished(axes: Axes, name: str, caption: str, legend_columns: int = 2) -> Drawing:
    figure = axes.get_figure()
    assert isinstance(figure, Figure)
    handles, labels = axes.get_legend_handles_labels()
    # In a strip of its own below the axes, the legend covers no data.
    columns = legend_columns if max(map(len, labels)) <= 26 else 1
    labels = [textwrap.fill(label, 64) for label in labels]
    figure.legend(handles, labels, loc="lower center", ncols=columns)
    lines = math.ceil(len(labels) / columns) + "".join(labels).count("\n")
    strip = 0.1 + 0.2 * lines
    figure.set_figheight(height := figure.get_figheight() + strip)
    figure.set_layout_engine("constrained", rect=(0, strip / height, 1, 1 - strip / height))
    svg, pdf = io.BytesIO(), io.BytesIO()
    figure.savefig(svg, format="svg", metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return Drawing(name, caption, svg.getvalue(), pdf.getvalue())


def shown(label: str) -> str:
    """Matplotlib leaves a label that starts with an underscore out of the legend."""
    return "".join(c if c.isprintable() else " " for c in label).lstrip("_") or "unnamed"


def plain(value: float, _position: object = None) -> str:
    return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"


def counts_across(axes: Axes, counts: Sequence[int]) -> None:
    ticks = sorted(set(counts))
    axes.set_xscale("log", base=2)
    axes.set_xticks(ticks[:: -math.ceil(len(ticks) / 8)])
    axes.xaxis.set_major_formatter(FuncFormatter(plain))
    axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xlim(ticks[0] / 1.2, ticks[-1] * 1.2)


def logarithmic(axes: Axes, which: str) -> None:
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    if high > 600 * low:
        axis.set_major_locator(LogLocator(10))
    elif high > 2000:
        axis.set_major_locator(LogLocator(10, subs=(1, 2, 5)))
    else:
        axis.set_major_locator(LogLocator(2, numticks=14))
        ends = 2 ** math.floor(math.log2(low * 1.2)), 2 ** math.ceil(math.log2(high / 1.2))
        axes.set(**{f"{which}lim": (min(low, ends[0] / 1.1), max(high, ends[1] * 1.1))})
    axis.set_major_formatter(FuncFormatter(plain))
    axis.set_minor_locator(NullLocator())


def from_zero(axes: Axes) -> None:
    axes.set_ylim(0, 1.08 * axes.dataLim.ymax)


def curves(study: Study, up: str, measure: Callable[[Series, Point], Spread]) -> Axes:
    """One for each build and count of threads, with bars from the least repeat to the greatest."""
    axes = new_axes("Cores", up)
    drawn = 0
    for series in study.series:
        by_threads = grouped(series.points, lambda point: point.typical.threads)
        lines = {f"{t} thread{'s' * (t > 1)} a rank": points for t, points in by_threads.items()}
        if len({point.typical.ranks for point in series.points}) == 1 < len(lines):
            ranks = series.points[0].typical.ranks
            lines = {f"threads of {ranks} rank{'s' * (ranks > 1)}": list(series.points)}
        for name, points in lines.items():
            values = [measure(series, point) for point in points]
            axes.errorbar(
                [point.cores for point in points],
                [value.middle for value in values],
                [[v.middle - v.low for v in values], [v.high - v.middle for v in values]],
                label=shown(f"{series.label}, {name}"),
                color=COLOURS[drawn % len(COLOURS)],
                marker=MARKERS[drawn % len(MARKERS)],
                markersize=4.5,
                capsize=3,
            )
            drawn += 1
    if crowded := [(s, p) for s in study.series for p in s.points if p.oversubscribed]:
        places = [p.cores for _, p in crowded], [measure(s, p).middle for s, p in crowded]
        axes.plot(*places, "x", color="black", markersize=10, label="oversubscribed")
    counts_across(axes, [point.cores for series in study.series for point in series.points])
    return axes


def ideal(axes: Axes, study: Study, power: int) -> None:
    """The line (cores / fewest) ** power, from each build's smallest run."""
    most = max(series.points[-1].cores for series in study.series)
    for i, fewest in enumerate(sorted({series.points[0].cores for series in study.series})):
        axes.plot([fewest, most], [1, (most / fewest) ** power], label="_" * i + "ideal", **GUIDE)


def time_by_phase(series: Series, name: str, caption: str) -> Drawing:
    runs = [point.typical for point in series.points]
    axes = new_axes("Share of the time", "Ranks × threads", max(HEIGHT, 0.6 + 0.24 * len(runs)))
    totals = [sum(phase.middle for phase in run.phases.values()) for run in runs]
    starts = [0.0] * len(runs)
    phases = dict.fromkeys(phase for run in runs for phase in run.phases)
    for phase, colour in zip(phases, itertools.cycle(PHASE_COLOURS)):
        seconds = [run.phases[phase].middle if phase in run.phases else 0 for run in runs]
        shares = [own / total for own, total in zip(seconds, totals, strict=True)]
        label = PHASES.get(phase, shown(phase))
        bars = axes.barh(range(len(runs)), shares, 0.65, left=starts, label=label, color=colour)
        starts = [start + share for start, share in zip(starts, shares, strict=True)]
    axes.bar_label(bars, [f"{plain(total)} s" for total in totals], padding=4, fontsize=9)
    axes.set_yticks(range(len(runs)), [f"{run.ranks:,} × {run.threads}" for run in runs])
    axes.set(xlim=(0, 1.17), xticks=[0, 0.25, 0.5, 0.75, 1])
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    return finished(axes, name, caption, 4)


def roofline(study: Study) -> Iterator[Drawing]:
    axes = new_axes("FLOP per byte", "GFLOP/s")
    for i, series in enumerate(study.series):
        point = max(series.points, key=lambda point: point.rate)
        run, colour = point.typical, COLOURS[i % len(COLOURS)]
        if not run.ceilings or not run.byte_count:
            continue
        peak, bandwidth = (ceiling / 1e9 for ceiling in run.ceilings)
        intensity, ridge = run.work / run.byte_count, peak / bandwidth
        low, high = min(intensity, ridge) / 4, max(intensity, ridge) * 2
        axes.plot([low, ridge, high], [low * bandwidth, peak, peak], "--", color=colour)
        label = shown(f"{series.label}, {run.cores:,}-core run")
        axes.plot(intensity, point.rate / 1e9, "o", color=colour, label=label)
    if axes.has_data():
        logarithmic(axes, "x")
        logarithmic(axes, "y")
        yield finished(axes, "roofline", "Roofline: the fastest run, under the measured ceilings")


def of_study(study: Study) -> Iterator[Drawing]:
    axes = curves(study, "Seconds", lambda _, point: point.seconds)
    logarithmic(axes, "y")
    yield finished(axes, "time", "Wall time")

    axes = curves(study, "Speed-up", Series.speed_up)
    ideal(axes, study, 1)
    logarithmic(axes, "y")
    yield finished(axes, "speed-up", "Speed-up: the rate of work, over that of the smallest run")

    axes = curves(study, "Efficiency", Series.efficiency)
    ideal(axes, study, 0)
    from_zero(axes)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    yield finished(axes, "efficiency", "Efficiency: the speed-up per core")

    axes = curves(study, "Relative wall time", Series.cost_factor)
    is_weak = study.smallest.mode == "weak"
    ideal(axes, study, 0 if is_weak else -1)
    from_zero(axes) if is_weak else logarithmic(axes, "y")
    yield finished(axes, "cost-factor", "Cost factor: the wall time, over that of the smallest run")

    for number, series in enumerate(study.series, 1):
        if not all(point.typical.phases for point in series.points):
            continue
        name = "phases" if len(study.series) == 1 else f"phases-{number}"
        yield time_by_phase(series, name, f"Time by phase in {series.label}: the mean over ranks")
    yield from roofline(study)


def of_projection(model: Projection) -> Iterator[Drawing]:
    nodes = list(model.seconds)

    def band(up: str, by_nodes: Mapping[int, Spread]) -> Axes:
        axes = new_axes("Nodes", up)
        values = list(by_nodes.values())
        axes.plot(nodes, [v.middle for v in values], color=COLOURS[0], label="expected")
        lows, highs = [v.low for v in values], [v.high for v in values]
        if lows != highs:
            axes.fill_between(nodes, lows, highs, color=COLOURS[0], alpha=0.2, lw=0, label="range")
        counts_across(axes, nodes)
        return axes

    axes = band("Seconds", model.seconds)
    axes.plot(nodes, [model.seconds[1].middle / count for count in nodes], label="ideal", **GUIDE)
    logarithmic(axes, "y")
    yield finished(axes, "time", "Time (model)", 3)

    axes = band("Efficiency", model.efficiency)
    axes.plot(nodes, [1] * len(nodes), label="ideal", **GUIDE)
    from_zero(axes)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    yield finished(axes, "efficiency", "Efficiency (model): the range is the network's", 3)


def of_ladders(ladders: Mapping[str, Mapping[str, float]]) -> Iterator[Drawing]:
    steps = list(dict.fromkeys(step for ladder in ladders.values() for step in ladder))
    axes = new_axes("GFLOP/s", "", max(HEIGHT, 0.6 + 0.22 * len(steps) * len(ladders)))
    width = 0.8 / len(ladders)
    for i, (preset, ladder) in enumerate(ladders.items()):
        places = [steps.index(step) - 0.4 + (i + 0.5) * width for step in ladder]
        rates, colour = list(ladder.values()), COLOURS[i % len(COLOURS)]
        bars = axes.barh(places, rates, width, label=shown(preset), color=colour)
        axes.bar_label(bars, [plain(rate) for rate in rates], padding=3, fontsize=9)
    axes.set_yticks(range(len(steps)), [shown(step) for step in steps])
    axes.margins(x=0.12)
    axes.invert_yaxis()
    axes.grid(False, axis="y")
    yield finished(axes, "steps", "GFLOP/s of one convolution")
