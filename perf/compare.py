"""Runs Plait and its peers in turn, and prints times, ratios and shares of the floor."""

from __future__ import annotations

import argparse
import importlib
import json
import math
import os
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

from harness import Bench, Case, Measurement

HERE = Path(__file__).resolve().parent
GIB = 2**30


@dataclass(frozen=True)
class Outcome:
    case: str
    plait: Measurement
    peers: dict[str, Measurement]
    ratio: float | None
    required_ratio: float | None
    share_of_floor: float | None
    faults: list[str]
    other_build: Measurement | None


def load_cases(bench: Bench, pattern: str) -> Iterator[Case]:
    for path in sorted((HERE / "cases").glob("[a-z]*.py")):
        module = importlib.import_module(f"cases.{path.stem}")
        for case in module.cases(bench):
            if re.search(pattern, f"{path.stem}: {case.name}", re.IGNORECASE):
                yield case


def agrees(case: Case, ours: float | None, theirs: float) -> bool:
    if ours is None:
        return False
    lower = case.lower_result_counts and ours <= theirs
    return lower or math.isclose(ours, theirs, rel_tol=case.tolerance)


def faults_of(case: Case, ours: Measurement, peers: dict[str, Measurement]) -> Iterator[str]:
    for name, peer in peers.items():
        if peer.result is not None and not agrees(case, ours.result, peer.result):
            yield f"computed {ours.result}, but {name} computed {peer.result}"
        if case.required_ratio and peer.seconds < case.required_ratio * ours.seconds:
            yield f"short of {case.required_ratio:g}× {name}"
    if case.memory_limit_gib and (ours.peak_bytes or math.inf) > case.memory_limit_gib * GIB:
        yield f"over {case.memory_limit_gib:g} GiB"


def median_of(measurements: list[Measurement]) -> Measurement:
    return sorted(measurements, key=lambda m: m.seconds)[(len(measurements) - 1) // 2]


def if_it_runs(measure: Callable[[], Measurement]) -> Measurement:
    """An older build may lack a case's command; its time is then NaN."""
    try:
        return measure()
    except RuntimeError as error:
        print(error, file=sys.stderr)
        return Measurement(math.nan)


def run_case(case: Case, other: Case | None, rounds: int, ceilings: dict[str, float]) -> Outcome:
    sides = {"Plait": case.plait, **case.peers}
    if other:
        sides["other build"] = partial(if_it_runs, other.without_new_flags or other.plait)
    runs = [{name: measure() for name, measure in sides.items()} for _ in range(rounds)]
    peers = {name: median_of([run[name] for run in runs]) for name in sides}
    ours = peers.pop("Plait")
    other_build = peers.pop("other build", None)
    faults = list(faults_of(case, ours, peers))
    if other_build and other_build.seconds < (case.required_gain or 0) * ours.seconds:
        faults.append(f"short of {case.required_gain:g}× the other build")
    floor = max(case.flops / ceilings["flops"], case.bytes_read / ceilings["bytes_per_second"])
    return Outcome(
        case=case.name,
        plait=ours,
        peers=peers,
        ratio=min(peer.seconds for peer in peers.values()) / ours.seconds if peers else None,
        required_ratio=case.required_ratio,
        share_of_floor=floor / ours.seconds if floor else None,
        faults=faults,
        other_build=other_build,
    )


def duration(seconds: float) -> str:
    return f"{seconds:.2f} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"


def table_row(outcome: Outcome) -> str:
    peers = sorted(outcome.peers.items(), key=lambda item: item[1].seconds)
    peak = outcome.plait.peak_bytes
    cells = [
        outcome.case,
        duration(outcome.plait.seconds),
        "; ".join(f"{name} {duration(peer.seconds)}" for name, peer in peers),
        f"{outcome.ratio:.2f}×" if outcome.ratio else "",
        f"{outcome.required_ratio:g}×" if outcome.required_ratio else "",
        f"{outcome.share_of_floor:.0%}" if outcome.share_of_floor else "",
        f"{peak / GIB:.2f} GiB" if peak else "",
        "; ".join(outcome.faults),
    ]
    if other := outcome.other_build:
        cells.append(f"{duration(other.seconds)}, {other.seconds / outcome.plait.seconds:.2f}×")
    return "| " + " | ".join(cells) + " |"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the cases that match this")
    parser.add_argument("--preset", default="native")
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument(
        "--rounds", type=int, default=3, help="turns of each side; the median counts"
    )
    parser.add_argument("--against", type=Path, help="another build folder of Plait, timed in turn")
    parser.add_argument("--required", action="store_true", help="only cases with a required ratio")
    parser.add_argument("--output", type=Path, help="also write the outcomes as JSON")
    arguments = parser.parse_args()

    os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    bench = Bench(HERE.parent / "build" / arguments.preset, arguments.threads)
    cases = [
        case
        for case in load_cases(bench, arguments.pattern)
        if case.required_ratio or case.required_gain or not arguments.required
    ]
    if not cases:
        parser.error(f"no case matches '{arguments.pattern}'")

    others = {}
    if arguments.against:
        other = Bench(arguments.against, arguments.threads)
        others = {case.name: case for case in load_cases(other, arguments.pattern)}

    ceilings = bench.plait("ceilings")
    print(
        f"Ceilings on {arguments.threads} threads: {ceilings['flops'] / 1e9:.0f} GFLOP/s, "
        f"{ceilings['bytes_per_second'] / 1e9:.0f} GB/s\n\n"
        "| Case | Plait | Peers | Ratio | Required | Share of floor | Peak memory | Faults |"
        f"{' Other build |' if others else ''}\n{'|---' * (9 if others else 8)}|"
    )
    outcomes = []
    for case in cases:
        outcomes.append(run_case(case, others.get(case.name), arguments.rounds, ceilings))
        print(table_row(outcomes[-1]), flush=True)
    if arguments.output:
        record = {"ceilings": ceilings, "cases": [asdict(outcome) for outcome in outcomes]}
        arguments.output.write_text(json.dumps(record, indent=1))
    return 1 if any(outcome.faults for outcome in outcomes) else 0


if __name__ == "__main__":
    sys.exit(main())
