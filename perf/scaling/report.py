"""Turns the records of scaling studies into one HTML page."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from projection import Record
from svg import GREY, Axis, Line, bar_chart, colour, line_chart

PHASES = {"compute": "Compute", "halo_wait": "Halo wait", "all_reduce": "All-reduce", "io": "I/O"}
STYLE = """
body { font: 15px/1.4 sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em }
figure { display: inline-block; vertical-align: top; width: 520px; max-width: 100%; margin: 8px }
figcaption { font-weight: bold }
ul { list-style: none; margin: 0; font-size: 13px }
table { border-collapse: collapse; font-size: 13px; margin: 1em 0 }
th, td { padding: 3px 9px; border-bottom: 1px solid #ddd; text-align: left }
"""


def read_records(folders: Iterable[Path]) -> list[Record]:
    records = []
    for path in (path for folder in folders for path in sorted(folder.glob("*.json"))):
        try:
            record = json.loads(path.read_bytes())
        except ValueError as error:
            raise ValueError(f"{path} is not JSON: {error}") from error
        if not isinstance(record, dict) or "kind" not in record:
            raise ValueError(f"{path} is not a record of a scaling study")
        records.append(record)
    return records


def of_kind(records: Iterable[Record], kind: str) -> list[Record]:
    return [record for record in records if record["kind"] == kind]


def grouped(runs: Iterable[Record], key: Callable[[Record], str]) -> dict[str, list[Record]]:
    groups = defaultdict(list)
    for run in runs:
        groups[key(run)].append(run)
    return dict(groups)


def cores(run: Record) -> int:
    return int(run["ranks"] * run["threads"])


def build_of(run: Record) -> str:
    return f"{run['preset']} at {run['commit']} on {run['machine']['processor']}"


def speed_up(run: Record, base: Record) -> float:
    """The ratio of rates of work, which holds also where the problem grows."""
    return float(run["flop_count"] / run["seconds"] / (base["flop_count"] / base["seconds"]))


def efficiency(run: Record, base: Record) -> float:
    return speed_up(run, base) * cores(base) / cores(run)


def cost_factor(run: Record, base: Record) -> float:
    return float(run["seconds"] / base["seconds"])


def curves(runs: Sequence[Record], measure: Callable[[Record, Record], float]) -> list[Line]:
    """One per build and thread count, each against the build's smallest run."""
    lines: list[Line] = []
    for build, own in grouped(runs, build_of).items():
        base = min(own, key=cores)
        for name, series in grouped(own, lambda run: f"{run['threads']}-thread ranks").items():
            points = sorted((cores(run), measure(run, base)) for run in series)
            lines.append(Line(f"{build}, {name}", points, colour(len(lines))))
    return lines


def roofline(runs: Sequence[Record]) -> str:
    lines: list[Line] = []
    for build, own in grouped(runs, build_of).items():
        run = max(own, key=lambda run: run["flop_count"] / run["seconds"])
        peak, bandwidth = run["ceilings"]["flops"] / 1e9, run["ceilings"]["bytes_per_second"] / 1e9
        intensity, ridge = run["flop_count"] / run["byte_count"], peak / bandwidth
        low, high = min(intensity, ridge) / 4, max(intensity, ridge) * 2
        shade = colour(len(lines) // 2)
        reached = (intensity, run["flop_count"] / run["seconds"] / 1e9)
        lines.append(Line(f"{build}, {cores(run)}-core run", [reached], shade))
        lines.append(Line("", [(low, low * bandwidth), (ridge, peak), (high, peak)], shade, False))
    title = "Roofline of the fastest run (dashed: measured ceilings)"
    return line_chart(title, lines, Axis("FLOP per byte"), Axis("GFLOP/s"))


def phase_table(runs: Sequence[Record]) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    rows = [row("th", ["Preset", "Host", "Ranks", "Threads", "Seconds", *PHASES.values()])]
    for run in runs:
        spreads = ["{min:.3f} / {mean:.3f} / {max:.3f}".format(**run["phases"][p]) for p in PHASES]
        layout = [run["preset"], run["machine"]["host"], run["ranks"], run["threads"]]
        rows.append(row("td", [*layout, f"{run['seconds']:.3f}", *spreads]))
    caption = "Seconds per phase: minimum / mean / maximum over ranks"
    return f"<table><caption>{caption}</caption>{''.join(rows)}</table>"


def study_section(title: str, runs: Sequence[Record]) -> Iterator[str]:
    fewest, most = min(map(cores, runs)), max(map(cores, runs))
    ideal = Line("ideal", [(fewest, 1), (most, most / fewest)], GREY, False)
    across = Axis("Cores")
    yield f"<h2>{escape(title)}</h2>"
    yield line_chart("Speed-up", [ideal, *curves(runs, speed_up)], across, Axis("Speed-up"))
    yield line_chart("Efficiency", curves(runs, efficiency), across, Axis("Efficiency", False))
    yield line_chart("Cost factor", curves(runs, cost_factor), across, Axis("Relative time", False))
    yield roofline(runs)
    yield phase_table(runs)


def projection_section(model: Record) -> Iterator[str]:
    first, last = model["points"][0], model["points"][-1]
    gains = [(point["nodes"], first["seconds"] / point["seconds"]) for point in model["points"]]
    shares = [(nodes, gain / nodes) for nodes, gain in gains]
    ideal = Line("ideal", [(1, 1), (last["nodes"], last["nodes"])], GREY, False)
    problem, network = model["problem"], model["network"]
    assumptions = (
        f"Strong scaling of {problem['batch']} images of {problem['height']} × {problem['width']} "
        f"pixels, on nodes of {model['cores_per_node']} cores as fast as one of {model['preset']}, "
        f"with a latency of {network['latency_seconds'] * 1e6:g} µs and "
        f"{network['bytes_per_second'] / 1e9:g} GB/s a node. The counts of messages and bytes "
        f"equal those of real runs on {', '.join(map(str, model['checked_ranks']))} ranks. "
        "Noise, contention and I/O are left out."
    )
    yield f"<h2>neuro: a model, not a measurement</h2><p>{escape(assumptions)}</p>"
    lines = [ideal, Line("model", gains, colour(0), False)]
    yield line_chart("Speed-up (model)", lines, Axis("Nodes"), Axis("Speed-up"))
    lines = [Line("model", shares, colour(0), False)]
    yield line_chart("Efficiency (model)", lines, Axis("Nodes"), Axis("Efficiency", False))


def page(records: Sequence[Record]) -> str:
    if not records:
        raise ValueError("there are no records to report")
    runs = sorted(of_kind(records, "run"), key=lambda run: (cores(run), run["threads"]))
    studies = grouped(runs, lambda run: f"{run['strand']}: {run['mode']} scaling")
    parts = [part for title in sorted(studies) for part in study_section(title, studies[title])]
    for model in of_kind(records, "projection"):
        parts += projection_section(model)
    if ladders := {ladder["preset"]: ladder["gflops"] for ladder in of_kind(records, "ladder")}:
        parts += ["<h2>The convolution, step by step</h2>", bar_chart("GFLOP/s", ladders)]
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Plait scaling</title>'
        f"<style>{STYLE}</style><h1>Plait scaling</h1>\n" + "\n".join(parts) + "</html>\n"
    )
