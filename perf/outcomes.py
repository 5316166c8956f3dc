"""What a comparison found, and the tables that show it."""

from __future__ import annotations

import importlib.metadata
import itertools
import re
from dataclasses import dataclass
from pathlib import Path

from harness import Measurement

MANUAL = Path(__file__).resolve().parents[1] / "docs" / "performance.md"
GIB = 2**30
COLUMNS = ["Case", "Plait", "Peers", "Ratio", "Required", "Share of floor", "Peak memory", "Faults"]
MARKED = re.compile(r"(<!-- perf/run (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


@dataclass(frozen=True)
class Outcome:
    # The file in cases/.
    family: str
    case: str
    plait: Measurement
    peers: dict[str, Measurement]
    ratio: float | None
    required_ratio: float | None
    share_of_floor: float | None
    faults: list[str]
    other_build: Measurement | None
    in_manual: bool


def duration(seconds: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= size * 0.9995:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e9:.3g} ns"


def cells_of(outcome: Outcome) -> list[str]:
    peers = sorted(outcome.peers.items(), key=lambda item: item[1].seconds)
    peak = outcome.plait.peak_bytes
    return [
        outcome.case,
        duration(outcome.plait.seconds),
        "; ".join(f"{name} {duration(peer.seconds)}" for name, peer in peers),
        f"{outcome.ratio:.3g}×" if outcome.ratio else "",
        f"{outcome.required_ratio:.2g}×" if outcome.required_ratio else "",
        f"{outcome.share_of_floor:.0%}" if outcome.share_of_floor else "",
        f"{peak / GIB:.2f} GiB" if peak else "",
        "; ".join(outcome.faults),
    ]


def row(cells: list[str]) -> str:
    return "| " + " | ".join(cells) + " |\n"


def heading(columns: list[str]) -> str:
    return row(columns) + "|---" * len(columns) + "|\n"


def table(outcomes: list[Outcome]) -> str:
    """Without the columns that are empty throughout."""
    rows = [cells_of(outcome) for outcome in outcomes]
    used = [any(column) for column in zip(*rows, strict=True)]
    kept = [list(itertools.compress(cells, used)) for cells in [COLUMNS, *rows]]
    return heading(kept[0]) + "".join(map(row, kept[1:]))


def processor() -> str:
    names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    return str(names[0]) if names else "unnamed"


def describe_run(preset: str, threads: int, rounds: int, ceilings: dict[str, float]) -> str:
    requirements = (Path(__file__).parent / "requirements.txt").read_text().split()
    wanted = {line.split("==")[0] for line in requirements}
    installed = {
        d.name.lower().replace("_", "-"): d.version for d in importlib.metadata.distributions()
    }
    versions = ", ".join(f"{name} {installed[name]}" for name in sorted(wanted & set(installed)))
    return (
        f"Processor: {processor()}, {threads} threads, with ceilings of "
        f"{ceilings['flops'] / 1e9:.0f} GFLOP/s and {ceilings['bytes_per_second'] / 1e9:.0f} GB/s. "
        f"Preset: `{preset}`. Rounds: {rounds}.\nPackages: {versions}.\n"
    )


def with_text(page: str, texts: dict[str, str]) -> str:
    """The page with each text between the marks that have its name."""

    def fill(marked: re.Match[str]) -> str:
        opening, name, closing = marked.groups()
        return f"{opening}\n{texts[name]}\n{closing}" if name in texts else marked.group()

    return MARKED.sub(fill, page)


def with_tables(page: str, run: str, outcomes: list[Outcome]) -> str:
    shown = [outcome for outcome in outcomes if outcome.in_manual]
    families = itertools.groupby(shown, lambda outcome: outcome.family)
    return with_text(page, {"machine": run} | {name: table(list(own)) for name, own in families})
