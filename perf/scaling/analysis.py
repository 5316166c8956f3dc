"""Groups measurements into studies, and derives speed-up, efficiency and core-hours."""

from __future__ import annotations

import statistics
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from records import Build, Measurement, Spread

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def spread_of(values: Iterable[float]) -> Spread:
    ordered = sorted(values)
    return Spread(ordered[0], statistics.median(ordered), ordered[-1])


@dataclass(frozen=True)
class Point:
    """The repeats of one run."""

    repeats: Sequence[Measurement]

    @property
    def typical(self) -> Measurement:
        """The repeat of median time; the faster of the middle two."""
        return sorted(self.repeats, key=lambda run: run.seconds)[(len(self.repeats) - 1) // 2]

    @property
    def cores(self) -> int:
        return self.typical.cores

    @property
    def seconds(self) -> Spread:
        return spread_of(run.seconds for run in self.repeats)

    @property
    def oversubscribed(self) -> bool:
        return any(run.oversubscribed for run in self.repeats)

    @property
    def rate(self) -> float:
        return self.typical.work / self.seconds.middle


@dataclass(frozen=True)
class Series:
    """One build's points by rising cores. Each measure is against the first point's median."""

    label: str
    points: Sequence[Point]

    @property
    def build(self) -> Build:
        return self.points[0].typical.build

    def speed_up(self, point: Point, per: float = 1) -> Spread:
        """The ratio of rates of work, which holds also where the problem grows."""
        ideal_seconds = point.typical.work / self.points[0].rate / per
        seconds = point.seconds
        return Spread(*(ideal_seconds / s for s in (seconds.high, seconds.middle, seconds.low)))

    def efficiency(self, point: Point) -> Spread:
        return self.speed_up(point, per=point.cores / self.points[0].cores)

    def cost_factor(self, point: Point) -> Spread:
        base, seconds = self.points[0].seconds.middle, point.seconds
        return Spread(seconds.low / base, seconds.middle / base, seconds.high / base)


@dataclass(frozen=True)
class Study:
    series: Sequence[Series]

    @property
    def smallest(self) -> Measurement:
        return self.series[0].points[0].typical

    @property
    def title(self) -> str:
        return f"{self.smallest.job}: {self.smallest.mode} scaling"


def labels_of(builds: Sequence[Build]) -> list[str]:
    """The preset, and whatever else tells the builds apart."""
    labels = [build.preset for build in builds]
    details = ("processor", "commit", "execution_space", "simd", "version", "kokkos")
    for name in (*details, "compiler", "mpi"):
        longer = [f"{label}, {getattr(b, name)}" for label, b in zip(labels, builds, strict=True)]
        if len(set(longer)) > len(set(labels)):
            labels = longer
    return labels


def studies_of(measurements: Iterable[Measurement]) -> list[Study]:
    runs = sorted(measurements, key=lambda run: (run.cores, run.threads))
    studies = grouped(runs, lambda run: (run.job, run.mode, run.command, run.base_sizes))
    return [study_of(studies[key]) for key in sorted(studies)]


def study_of(runs: Sequence[Measurement]) -> Study:
    builds = grouped(runs, lambda run: run.build)
    series = []
    for label, own in zip(labels_of(list(builds)), builds.values(), strict=True):
        repeats = grouped(own, lambda run: (run.ranks, run.threads, run.problem))
        series.append(Series(label, [Point(runs) for runs in repeats.values()]))
    return Study(series)


@dataclass(frozen=True)
class Estimate:
    """For `times` the study's job on `cores`. In weak scaling that job has grown with the cores."""

    cores: int
    times: float
    core_hours: tuple[float, float]
    basis: str

    @property
    def hours(self) -> tuple[float, float]:
        return self.core_hours[0] / self.cores, self.core_hours[1] / self.cores


def estimate(series: Series, cores: int | None, times: float) -> Estimate | None:
    """By Amdahl's law the core-seconds for a unit of work are linear in the cores. Oversubscribed
    runs say nothing of that."""
    sound = [point for point in series.points if not point.oversubscribed]
    if not sound:
        return None
    by_cores = grouped(sound, lambda point: point.cores)
    best = {count: max(points, key=lambda point: point.rate) for count, points in by_cores.items()}
    counts = sorted(best)
    cores = cores or counts[-1]

    def cost(count: int) -> tuple[float, float]:
        seconds, work = best[count].seconds, best[count].typical.work
        return count * seconds.low / work, count * seconds.high / work

    def on_line(first: int, second: int, end: int) -> float:
        slope = (cost(second)[end] - cost(first)[end]) / (second - first)
        return cost(first)[end] + slope * (cores - first)

    if cores in best:
        (low, high), basis = cost(cores), "measured"
    elif counts[0] < cores < counts[-1]:
        below, above = max(c for c in counts if c < cores), min(c for c in counts if c > cores)
        low, high = sorted((on_line(below, above, 0), on_line(below, above, 1)))
        basis = f"interpolated between {below:,} and {above:,} cores"
    elif cores < counts[0] or len(counts) == 1:
        (low, high), basis = cost(counts[0]), "assumes the efficiency of the smallest run"
    else:
        low, high = cost(counts[-1])
        high = max(high, on_line(counts[0], counts[-1], 1))
        basis = (
            f"extrapolated from {counts[-1]:,} cores: "
            "low if the efficiency holds, high if it falls by Amdahl's law"
        )
    base = best[counts[0]].typical
    work = times * base.work * (cores / base.cores if base.mode == "weak" else 1)
    return Estimate(cores, times, (work * low / 3600, work * high / 3600), basis)
