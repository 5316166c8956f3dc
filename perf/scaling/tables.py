"""The numbers of a report as CSV."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterable, Iterator, Sequence

from analysis import Study
from records import Measurement, Projection, Record, Spread


def cell(value: object) -> object:
    """A spreadsheet would run text that starts like a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value


def csv_text(rows: Iterable[Record]) -> str:
    rows = list(rows)
    columns = list(dict.fromkeys(column for row in rows for column in row))
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(columns)
    writer.writerows([cell(row.get(column)) for column in columns] for row in rows)
    return text.getvalue()


def columns_of(name: str, spread: Spread, ends: tuple[str, str] = ("min", "max")) -> Record:
    return {name: spread.middle, f"{name}_{ends[0]}": spread.low, f"{name}_{ends[1]}": spread.high}


def identity(run: Measurement) -> Record:
    return {
        **{"job": run.job, "mode": run.mode, "command": run.command, "problem": run.problem},
        **vars(run.build),
        **{"ranks": run.ranks, "threads": run.threads, "cores": run.cores},
        **{"nodes": run.nodes, "binding": run.binding, "oversubscribed": run.oversubscribed},
    }


def run_rows(runs: Sequence[Measurement]) -> Iterator[Record]:
    for run in runs:
        row = {**identity(run), "host": run.host, "seconds": run.seconds}
        for name, spread in run.phases.items():
            row |= columns_of(f"{name}_seconds", spread)
        row["peak_memory_bytes"] = run.peak_memory_bytes
        yield row | {f"result_{key}": value for key, value in run.results.items()}


def summary_rows(studies: Sequence[Study]) -> Iterator[Record]:
    for series in (series for study in studies for series in study.series):
        for point in series.points:
            yield {
                **identity(point.typical),
                "repeats": len(point.repeats),
                **columns_of("seconds", point.seconds),
                **columns_of("speed_up", series.speed_up(point)),
                **columns_of("efficiency", series.efficiency(point)),
                "core_hours": point.cores * point.seconds.middle / 3600,
            }


def projection_rows(models: Sequence[Projection]) -> Iterator[Record]:
    for model in models:
        for nodes, seconds in model.seconds.items():
            yield {
                **{"job": model.job, "preset": model.preset, "problem": model.problem},
                **{"nodes": nodes, "cores": nodes * model.cores_per_node},
                **columns_of("seconds", seconds, ("low", "high")),
                **columns_of("efficiency", model.efficiency[nodes], ("low", "high")),
            }
