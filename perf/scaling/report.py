"""Turns the records of scaling studies into one page, with CSV tables and figures beside it."""

from __future__ import annotations

import re
import sys
from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path

import page
import tables
from analysis import Study, estimate, studies_of
from records import Projection, Record, measurement_of, of_kind, projection_of

Ladders = dict[str, dict[str, float]]

NO_FIGURES = "There are no figures, because this Python lacks matplotlib: pip install matplotlib"


class Report:
    """The page's parts, and the files that it links to, by their paths from its folder."""

    def __init__(self, stem: str) -> None:
        self.stem = stem
        self.parts: list[str] = []
        self.files: dict[str, bytes] = {}
        self.titles: Counter[str] = Counter()
        self.can_draw = find_spec("matplotlib") is not None

    def add_tables(self, rows_by_name: dict[str, list[Record]]) -> None:
        links = []
        for name, rows in rows_by_name.items():
            if rows:
                path = f"{self.stem}-{name}.csv"
                self.files[path] = tables.csv_text(rows).encode(errors="replace")
                links.append(page.link(path, name))
        if links:
            self.parts.append(f"<p>As CSV: {', '.join(links)}.</p>")

    def add_figures(self, title: str, subject: Study | Projection | Ladders) -> None:
        if not self.can_draw:
            return
        import figures

        if isinstance(subject, Study):
            drawings = figures.of_study(subject)
        elif isinstance(subject, Projection):
            drawings = figures.of_projection(subject)
        else:
            drawings = figures.of_ladders(subject)
        name = re.sub(r"[^a-z0-9]+", "-", title.lower())[:80].strip("-")
        self.titles[name] += 1
        if self.titles[name] > 1:
            name += f".{self.titles[name]}"
        self.parts.append('<div class="figures">')
        for drawing in drawings:
            stem = f"{self.stem}-figures/{name}-{drawing.name}"
            self.files |= {f"{stem}.svg": drawing.svg, f"{stem}.pdf": drawing.pdf}
            self.parts.append(page.figure(drawing.caption, drawing.svg, stem))
        self.parts.append("</div>")


def write_report(records: Sequence[Record], output: Path, cores: int | None, times: float) -> None:
    """Each study gets an estimate for `times` its job on `cores`, by default its most."""
    if not records:
        raise ValueError("there are no records to report")
    runs = [measurement_of(record) for record in of_kind(records, "run", "command", "program")]
    studies = studies_of(runs)
    models = [projection_of(record) for record in of_kind(records, "projection")]

    report = Report(output.stem)
    if not report.can_draw:
        print(f"plait-scaling: warning: {NO_FIGURES}", file=sys.stderr)
        report.parts.append(page.note(NO_FIGURES))
    report.add_tables(
        {
            "summary": list(tables.summary_rows(studies)),
            "runs": list(tables.run_rows(runs)),
            "projections": list(tables.projection_rows(models)),
        }
    )
    for study in studies:
        estimates = [estimate(series, cores, times) for series in study.series]
        report.parts += [page.heading(study.title), page.facts(page.study_facts(study, estimates))]
        report.add_figures(f"{study.smallest.job} {study.smallest.mode}", study)
        report.parts += page.study_tables(study)
    for model in models:
        report.parts.append(page.heading(f"{model.job}: a model, not a measurement"))
        report.parts.append(page.facts(page.projection_facts(model)))
        report.add_figures(f"{model.job} projection", model)
        report.parts.append(page.projection_table(model))
    if ladders := {ladder["preset"]: ladder["gflops"] for ladder in of_kind(records, "ladder")}:
        report.parts.append(page.heading("The convolution, step by step"))
        report.add_figures("convolution", ladders)
        report.parts.append(page.ladder_table(ladders))

    files = {**report.files, output.name: page.document(report.parts).encode(errors="replace")}
    for name, content in files.items():
        path = output.parent / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
