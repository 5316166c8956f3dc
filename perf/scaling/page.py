"""The parts of the report's HTML. Every text that is not ours passes through `escape`."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from urllib.parse import quote

from analysis import Estimate, Point, Series, Study
from records import PHASES, Projection, Spread

STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1060px; margin: 2em auto; padding: 0 1em;
  color: #1a1a1a; background: white }
h2 { margin-top: 2em; border-bottom: 1px solid #ccc }
a { color: #0072b2 }
code span { display: inline-block; overflow-wrap: anywhere }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 3px 1.2em }
dt { font-weight: 600 }
dd { margin: 0; min-width: 0 }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(420px, 100%), 1fr));
  gap: 1.2em 2em; margin: 1.5em 0 }
figure { margin: 0 }
figure svg { width: 100%; height: auto }
figcaption { font-size: 13px; text-align: center; color: #444 }
figcaption a { margin-left: 0.4em }
caption { font-size: 14px; font-weight: 600; text-align: left; padding-bottom: 4px }
.table { overflow-x: auto; margin: 1.4em 0 }
table { border-collapse: collapse; font-size: 13px; font-variant-numeric: tabular-nums }
caption, th, td { white-space: nowrap }
th, td { padding: 3px 0 3px 18px; border-bottom: 1px solid #ddd; text-align: right }
th:first-child, td:first-child { padding-left: 0; text-align: left }
.note { background: #fff6dd; padding: 0.5em 0.8em }
"""
WORKLOADS = {
    "neuro": "Dictionary learning on noise. A step is 20 LCA steps and an update of 128 atoms.",
    "circuit": "A quad-graph CP circuit of 64 units, on noise. A step is one update by Adam.",
    "kmeans": "k-means with 64 clusters, on noise. A step is one round of Lloyd's algorithm.",
}


def number(value: float) -> str:
    """Three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    decimals = 2 - math.floor(math.log10(abs(rounded))) if rounded else 0
    return f"{rounded:,.{max(0, decimals)}f}"


def between(low: float, high: float) -> str:
    return " to ".join(dict.fromkeys((number(low), number(high))))


def with_range(value: Spread) -> str:
    ends = f" ({between(value.low, value.high)})" if number(value.low) != number(value.high) else ""
    return number(value.middle) + ends


def percent(value: Spread) -> str:
    return with_range(Spread(100 * value.low, 100 * value.middle, 100 * value.high))


def duration(hours: float) -> str:
    scale, unit = (1, "h") if hours >= 1 else (60, "min") if hours > 1 / 30 else (3600, "s")
    return f"{number(hours * scale)} {unit}"


def link(path: str, text: str) -> str:
    return f'<a href="{escape(quote(path))}">{escape(text)}</a>'


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def facts(items: Iterable[tuple[str, str]]) -> str:
    def value(name: str, text: str) -> str:
        if name != "Command":
            return escape(text)
        # Otherwise a line may break between the hyphens of a flag.
        words = " ".join(f"<span>{escape(word)}</span>" for word in text.split(" "))
        return f"<code>{words}</code>"

    rows = (f"<dt>{escape(name)}</dt><dd>{value(name, text)}</dd>" for name, text in items if text)
    return f"<dl>{''.join(rows)}</dl>"


def table(caption: str, head: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def row(tag: str, cells: Iterable[object]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    body = row("th", head) + "".join(row("td", cells) for cells in rows)
    return f'<div class="table"><table><caption>{escape(caption)}</caption>{body}</table></div>'


def figure(caption: str, svg: bytes, stem: str) -> str:
    drawing = svg[svg.index(b"<svg") :].decode()
    files = link(f"{stem}.svg", "SVG") + link(f"{stem}.pdf", "PDF")
    return f"<figure>{drawing}<figcaption>{escape(caption)} {files}</figcaption></figure>"


def estimate_text(run: Estimate | None, mode: str) -> str:
    if not run:
        return "Unknown, since every run was oversubscribed."
    job = "The job" if run.times == 1 else f"{run.times:,g} times the job"
    wall_time = " to ".join(dict.fromkeys(map(duration, run.hours)))
    grown = ", grown for them" if mode == "weak" else ""
    return (
        f"{job} on {run.cores:,} core{'s' * (run.cores > 1)}{grown}: "
        f"{between(*run.core_hours)} core-hours, in {wall_time} ({run.basis})."
    )


def study_facts(study: Study, estimates: Sequence[Estimate | None]) -> Iterator[tuple[str, str]]:
    first = study.smallest
    yield "Command", first.command
    if first.is_program:
        outside = "The whole program with its launcher, from outside."
        yield "Timed", "What the program gave to report_timing." if first.phases else outside
    elif first.command:
        yield "Timed", "The whole command with its files, but not the start of MPI."
    else:
        yield "Workload", WORKLOADS.get(first.job.split("-")[0], "")
        yield "Timed", "The steps, without set-up. I/O is one write of the model after them."
    problems = {point.typical.problem for series in study.series for point in series.points}
    yield "Problem", first.problem + (", in the smallest run" if len(problems) > 1 else "")
    for series, run in zip(study.series, estimates, strict=True):
        build = series.build
        hosts = sorted({repeat.host for point in series.points for repeat in point.repeats})
        others = " and others" * (len(hosts) > 3)
        kokkos = f"Kokkos {build.kokkos}".strip()
        version = f"Plait {build.version} at {build.commit}"
        if build.version:
            parts = [version, kokkos, build.execution_space, build.simd, build.compiler]
            yield "Build", f"{build.preset}: {', '.join(filter(None, parts))}"
        yield "MPI", build.mpi
        where = f"rank 0 on {', '.join(hosts[:3])}{others}" if first.phases else ", ".join(hosts)
        yield "Machine", "; ".join(filter(None, [build.processor, where]))
        yield "Core-hours", estimate_text(run, first.mode)


def study_tables(study: Study) -> Iterator[str]:
    rows = [(series, point) for series in study.series for point in series.points]
    head = ["Build", "Ranks", "Threads"]

    def layout(series: Series, point: Point) -> list[object]:
        label = series.label + " (oversubscribed)" * point.oversubscribed
        return [label, f"{point.typical.ranks:,}", point.typical.threads]

    def summary(series: Series, point: Point) -> list[object]:
        memory = point.typical.peak_memory_bytes
        measures = [with_range(point.seconds), with_range(series.speed_up(point))]
        measures += [percent(series.efficiency(point)), number(memory / 2**20) if memory else ""]
        return [*layout(series, point), *problem(point), len(point.repeats), *measures]

    def problem(point: Point) -> list[str]:
        return [point.typical.problem] if varies else []

    def phases(point: Point) -> list[str]:
        spreads = (point.typical.phases.get(name, Spread(0, 0, 0)) for name in names)
        return [f"{s.low:.3f} / {s.middle:.3f} / {s.high:.3f}" for s in spreads]

    names = list(dict.fromkeys(name for _, point in rows for name in point.typical.phases))
    varies = len({point.typical.problem for _, point in rows}) > 1
    measures = ["Repeats", "Seconds", "Speed-up", "Efficiency, %", "MiB a rank"]
    yield table(
        "The median of the repeats, and their least to greatest",
        [*head, *["Problem"] * varies, *measures],
        (summary(*row) for row in rows),
    )
    if any(point.oversubscribed for _, point in rows):
        yield note(
            "An oversubscribed run had more threads than cores to run them on. It does not show "
            "how the job scales, and no estimate rests on it."
        )
    if names:
        yield table(
            "Seconds by phase in the median repeat: least / mean / greatest over ranks",
            [*head, *(PHASES.get(name, name) for name in names)],
            ([*layout(series, point), *phases(point)] for series, point in rows),
        )
    if any(point.typical.nodes for _, point in rows):
        yield table(
            "Where the median repeat ran",
            [*head, "Nodes", "CPUs of each rank on the first node"],
            ([*layout(s, p), p.typical.nodes or "", p.typical.binding] for s, p in rows),
        )
    if keys := list(dict.fromkeys(key for _, point in rows for key in point.typical.results)):
        results = ([point.typical.results.get(key, "") for key in keys] for _, point in rows)
        yield table(
            "What plait reported in the median repeat",
            [*head, *keys],
            (
                [*layout(*row), *(f"{v:.6g}" if isinstance(v, float) else v for v in values)]
                for row, values in zip(rows, results, strict=True)
            ),
        )
    if len({point.typical.results.get("iterations") for _, point in rows}) > 1:
        yield note("The runs differ in their iterations, so their times compare unequal work.")
    if all(len(point.repeats) == 1 for _, point in rows):
        yield note("Each run was made once, so its spread is unknown. Give --repeats to run.")


def projection_facts(model: Projection) -> Iterator[tuple[str, str]]:
    most = max(model.seconds)
    yield "Problem", f"Strong scaling of {model.problem}"
    yield "Nodes", f"One rank on {model.cores_per_node} cores, as fast as those of {model.preset}"
    worst = f", at worst {model.contention:g} times slower" if model.contention > 1 else ""
    rate = f"{model.bytes_per_second / 1e9:g} GB/s a node" + " over TCP" * model.over_tcp
    yield "Network", f"A latency of {model.latency_seconds * 1e6:g} µs and {rate}{worst}"
    counts = ", ".join(map(str, model.checked_ranks))
    checked = "messages and bytes" if model.exact_sums else "messages and bytes at the cut"
    yield "Checked", f"The model's {checked} equal those of the real runs (ranks: {counts})"
    yield "Left out", "Set-up, I/O, noise, and what a core loses on a small share"
    yield f"At {most:,} nodes", f"{percent(model.efficiency[most])} per cent efficiency"


def projection_table(model: Projection) -> str:
    def row(nodes: int, seconds: Spread) -> list[str]:
        hours = nodes * model.cores_per_node / 3600
        cost = Spread(hours * seconds.low, hours * seconds.middle, hours * seconds.high)
        return [
            f"{nodes:,}",
            with_range(seconds),
            percent(model.efficiency[nodes]),
            with_range(cost),
        ]

    head = ["Nodes", "Seconds", "Efficiency, %", "Core-hours"]
    return table("Expected, and low to high", head, (row(*item) for item in model.seconds.items()))


def ladder_table(ladders: dict[str, dict[str, float]]) -> str:
    rows = (
        [step, preset, number(rate)]
        for preset, ladder in ladders.items()
        for step, rate in ladder.items()
    )
    return table("One convolution", ["Step", "Build", "GFLOP/s"], rows)


def document(parts: Iterable[str]) -> str:
    return (
        '<!doctype html><html lang="en"><meta charset="utf-8">'
        '<meta name="viewport" content="width=device-width"><title>Plait scaling</title>'
        f"<style>{STYLE}</style><h1>Plait scaling</h1>\n" + "\n".join(parts) + "</html>\n"
    )
