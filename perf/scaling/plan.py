"""Which runs a scaling study is made of."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

MODES = ("strong", "weak", "batch")


@dataclass(frozen=True)
class Problem:
    """The flags of `plait workload`. A sample has height × width entries."""

    height: int
    width: int
    batch: int
    steps: int


DEFAULT_PROBLEMS = {
    "neuro": Problem(height=512, width=512, batch=1, steps=4),
    "circuit": Problem(height=28, width=28, batch=256, steps=8),
    "kmeans": Problem(height=28, width=28, batch=60000, steps=20),
}


@dataclass(frozen=True)
class Run:
    strand: str
    mode: str
    ranks: int
    threads: int
    problem: Problem

    @property
    def name(self) -> str:
        return f"{self.strand}-{self.mode}-r{self.ranks}-t{self.threads}"

    def arguments(self) -> list[str]:
        words = ["workload", self.strand]
        for flag, value in vars(self.problem).items():
            words += [f"--{flag}", str(value)]
        if self.strand == "neuro":
            words += ["--groups", str(self.ranks if self.mode == "batch" else 1)]
        return words


def scaled(strand: str, mode: str, base: Problem, growth: float) -> Problem:
    """The problem for `growth` times the cores of the smallest run."""
    if mode == "weak" and strand == "neuro":
        return replace(base, height=round(base.height * growth))
    if mode == "weak":
        return replace(base, batch=round(base.batch * growth))
    if mode == "batch" and strand == "circuit":
        steps = max(1, round(base.steps / growth))
        return replace(base, batch=round(base.batch * growth), steps=steps)
    return base


def plan_study(
    strand: str, mode: str, ranks: Sequence[int], threads: Sequence[int], base: Problem
) -> list[Run]:
    if strand == "neuro" and mode == "batch" and base.batch < max(ranks):
        raise ValueError(
            f"--batch is {base.batch}; batch scaling needs an image for each of {max(ranks)} ranks"
        )
    fewest_cores = min(ranks) * min(threads)
    return [
        Run(strand, mode, r, t, scaled(strand, mode, base, r * t / fewest_cores))
        for t in sorted(set(threads))
        for r in sorted(set(ranks))
    ]
