"""Runs Plait and its peers in turn, and prints times, ratios and shares of the floor."""

from __future__ import annotations

import argparse
import importlib
import json
import math
import os
import re
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterator
from dataclasses import asdict
from functools import partial
from pathlib import Path

from harness import Bench, Case, Measurement
from outcomes import (
    COLUMNS,
    GIB,
    MANUAL,
    Outcome,
    cells_of,
    describe_run,
    duration,
    heading,
    row,
    with_tables,
)

HERE = Path(__file__).resolve().parent
# How much longer than the other build a case may take.
MOST_SLOWDOWN = 1.05


def load_cases(bench: Bench, pattern: str) -> Iterator[tuple[str, Case]]:
    """Each with its family."""
    for path in sorted((HERE / "cases").glob("[a-z]*.py")):
        module = importlib.import_module(f"cases.{path.stem}")
        for case in module.cases(bench):
            if re.search(pattern, f"{path.stem}: {case.name}", re.IGNORECASE):
                yield path.stem, case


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
            yield f"short of {case.required_ratio:.2g}× {name}"
    if case.memory_limit_gib and (ours.peak_bytes or math.inf) > case.memory_limit_gib * GIB:
        yield f"over {case.memory_limit_gib:g} GiB"


def median_of(measurements: list[Measurement]) -> Measurement:
    return sorted(measurements, key=lambda m: m.seconds)[(len(measurements) - 1) // 2]


def if_it_runs(measure: Callable[[], Measurement]) -> Measurement:
    """An older build may lack a case's command; its time is then NaN."""
    try:
        return measure()
    except (RuntimeError, OSError, subprocess.CalledProcessError) as error:
        print(error, file=sys.stderr)
        return Measurement(math.nan)


def run_case(
    family: str, case: Case, other: Case | None, rounds: int, ceilings: dict[str, float]
) -> Outcome:
    sides = {"Plait": case.plait, **case.peers}
    if other:
        sides["other build"] = partial(if_it_runs, other.without_new_flags or other.plait)
    runs = [{name: measure() for name, measure in sides.items()} for _ in range(rounds)]
    peers = {name: median_of([run[name] for run in runs]) for name in sides}
    ours = peers.pop("Plait")
    other_build = peers.pop("other build", None)
    floor = max(case.flops / ceilings["flops"], case.bytes_read / ceilings["bytes_per_second"])
    return Outcome(
        family=family,
        case=case.name,
        plait=ours,
        peers=peers,
        ratio=min(peer.seconds for peer in peers.values()) / ours.seconds if peers else None,
        required_ratio=case.required_ratio,
        share_of_floor=floor / ours.seconds if floor else None,
        faults=list(faults_of(case, ours, peers)),
        other_build=other_build,
        in_manual=case.in_manual,
    )


def is_slower(outcome: Outcome) -> bool:
    other = outcome.other_build
    return other is not None and outcome.plait.seconds > MOST_SLOWDOWN * other.seconds


def beside_other_build(outcome: Outcome) -> list[str]:
    if not (other := outcome.other_build):
        return []
    gain = f"{duration(other.seconds)}, {other.seconds / outcome.plait.seconds:.2f}×"
    return [gain + (", slower" if is_slower(outcome) else "")]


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
    parser.add_argument(
        "--manual", action="store_true", help=f"rewrite the tables of {MANUAL.name}"
    )
    arguments = parser.parse_args()

    os.environ["OMP_NUM_THREADS"] = str(arguments.threads)
    bench = Bench(HERE.parent / "build" / arguments.preset, arguments.threads)
    cases = [
        (family, case)
        for family, case in load_cases(bench, arguments.pattern)
        if case.required_ratio or not arguments.required
    ]
    if not cases:
        parser.error(f"no case matches '{arguments.pattern}'")

    others = {}
    if arguments.against:
        other = Bench(arguments.against, arguments.threads)
        others = {case.name: case for _, case in load_cases(other, arguments.pattern)}

    ceilings = bench.plait("ceilings")
    run = describe_run(arguments.preset, arguments.threads, arguments.rounds, ceilings)
    print(run, heading(COLUMNS + ["Other build"] * bool(others)), sep="\n", end="")
    outcomes = []
    for family, case in cases:
        try:
            outcome = run_case(family, case, others.get(case.name), arguments.rounds, ceilings)
        except Exception:
            print(f"{case.name}: {traceback.format_exc()}", file=sys.stderr)
            continue
        print(row(cells_of(outcome) + beside_other_build(outcome)), end="", flush=True)
        outcomes.append(outcome)
        # After every case, so that a run that ends early keeps what it has measured.
        if arguments.output:
            record = {"run": run, "ceilings": ceilings, "cases": list(map(asdict, outcomes))}
            arguments.output.write_text(json.dumps(record, indent=1))
    if arguments.manual:
        MANUAL.write_text(with_tables(MANUAL.read_text(), run, outcomes))
    passed = [outcome for outcome in outcomes if not (outcome.faults or is_slower(outcome))]
    return 0 if len(passed) == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
