"""Prints every job of the survey, and then each family's mean and worst case."""

from __future__ import annotations

import argparse
import statistics
from pathlib import Path

from outcomes import MANUAL, duration, heading, processor, row, with_text

from survey import FAMILIES, Result, run_family


def ratio_of(job: Result) -> str:
    return f"{job.ratio:.3g}×" + ("" if job.is_equal else ", at a higher loss")


def summary(results: dict[str, list[Result]]) -> str:
    def cells(title: str, jobs: list[Result]) -> list[str]:
        worst = min(jobs, key=lambda job: job.ratio)
        mean = statistics.geometric_mean(job.ratio for job in jobs)
        behind = sum(job.ratio < 1 or not job.is_equal for job in jobs)
        case = f"{worst.name}, against {worst.peer}"
        return [title, str(len(jobs)), str(behind), f"{mean:.3g}×", ratio_of(worst), case]

    columns = ["Family", "Jobs", "Behind", "Mean", "Worst", "Its case"]
    return heading(columns) + "".join(
        row(cells(FAMILIES[family], jobs)) for family, jobs in results.items() if jobs
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="FAMILY, or 'FAMILY: PATTERN'")
    parser.add_argument("--preset", default="native")
    parser.add_argument("--seed", type=int, default=0, help="draws the shapes and the data")
    parser.add_argument("--manual", action="store_true", help=f"rewrite the table in {MANUAL.name}")
    arguments = parser.parse_args()
    if arguments.manual and arguments.pattern:
        parser.error("the manual's table is of all jobs; leave out the pattern")
    build = Path(__file__).resolve().parents[2] / "build" / arguments.preset
    wanted, _, pattern = arguments.pattern.partition(": ")
    print(heading(["Job", "Plait", "Peer", "Ratio"]), end="")
    results = {}
    for family in [wanted] if wanted else FAMILIES:
        results[family] = run_family(family, build, arguments.seed, pattern)
        for job in results[family]:
            peer = f"{job.peer} {duration(job.peer_seconds)}"
            print(row([job.name, duration(job.seconds), peer, ratio_of(job)]), end="", flush=True)
    table = f"Seed: {arguments.seed}. Processor: {processor()}.\n\n{summary(results)}"
    print("", table, sep="\n", end="")
    if arguments.manual:
        MANUAL.write_text(with_text(MANUAL.read_text(), {"survey": table}))


if __name__ == "__main__":
    main()
