"""Which runs a scaling study is made of."""

from __future__ import annotations

import re
import string
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path

MODES = ("strong", "weak", "batch")
SPLITS = ("auto", "rows", "model")
SUBCOMMANDS = ("ceilings", "circuit", "data", "demo", "info", "ml", "neuro", "workload")
PLACEHOLDERS = ("ranks", "threads", "cores", "run")


@dataclass(frozen=True)
class Problem:
    """The flags of `plait workload`. A sample has height × width entries."""

    height: int
    width: int
    batch: int
    steps: int

    def flags(self) -> list[str]:
        return [word for name, value in vars(self).items() for word in (f"--{name}", str(value))]


DEFAULT_PROBLEMS = {
    "neuro": Problem(height=512, width=512, batch=1, steps=4),
    "circuit": Problem(height=28, width=28, batch=256, steps=8),
    "kmeans": Problem(height=28, width=28, batch=60000, steps=20),
}


@dataclass(frozen=True)
class Size:
    """A placeholder's value in the smallest run. In weak scaling it grows as cores ** power."""

    base: int
    power: float = 1


@dataclass(frozen=True)
class Run:
    job: str
    mode: str
    ranks: int
    threads: int

    @property
    def name(self) -> str:
        return f"{self.job}-{self.mode}-r{self.ranks}-t{self.threads}"


@dataclass(frozen=True)
class WorkloadRun(Run):
    strand: str
    problem: Problem
    split: str

    def arguments(self) -> list[str]:
        words = ["workload", self.strand, *self.problem.flags(), *split_flags(self.split)]
        if self.strand == "neuro":
            words += ["--groups", str(self.ranks if self.mode == "batch" else 1)]
        return words


@dataclass(frozen=True)
class CommandRun(Run):
    template: Sequence[str]
    sizes: Mapping[str, Size]
    # The size of this run's problem, in a unit that the study shares.
    growth: float
    # Whether the template starts with a program of the user's, and not with plait's words.
    is_program: bool = False

    def grown_sizes(self) -> dict[str, int]:
        return {name: round(s.base * self.growth**s.power) for name, s in self.sizes.items()}

    def arguments(self, own_path: Path) -> list[str]:
        layout = {"ranks": self.ranks, "threads": self.threads, "cores": self.ranks * self.threads}
        values = {**layout, "run": str(own_path), **self.grown_sizes()}
        return [word.format_map(values) for word in self.template]


def split_flags(split: str) -> list[str]:
    return [] if split == "auto" else ["--split", split]


def job_name(strand: str, split: str) -> str:
    return strand if split == "auto" else f"{strand}-{split}"


def layouts(ranks: Sequence[int], threads: Sequence[int]) -> Iterator[tuple[int, int, float]]:
    """Ranks, threads, and how many times the cores of the smallest run they are."""
    fewest_cores = min(ranks) * min(threads)
    for t in sorted(set(threads)):
        for r in sorted(set(ranks)):
            yield r, t, r * t / fewest_cores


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


def plan_workload(
    strand: str,
    mode: str,
    ranks: Sequence[int],
    threads: Sequence[int],
    base: Problem,
    split: str = "auto",
) -> list[WorkloadRun]:
    if strand == "neuro" and mode == "batch" and base.batch < max(ranks):
        raise ValueError(
            f"--batch is {base.batch}; batch scaling needs an image for each of {max(ranks)} ranks"
        )
    job = job_name(strand, split)
    return [
        WorkloadRun(job, mode, r, t, strand, scaled(strand, mode, base, growth), split)
        for r, t, growth in layouts(ranks, threads)
    ]


def placeholders_in(template: Sequence[str]) -> set[str]:
    names: set[str] = set()
    for word in template:
        try:
            names |= {name for _, name, _, _ in string.Formatter().parse(word) if name is not None}
        except ValueError as error:
            raise ValueError(f"{word!r}: {error}; write {{{{ or }}}} for a brace") from error
    return names


def check_template(template: Sequence[str], mode: str, sizes: Mapping[str, Size]) -> None:
    used = placeholders_in(template)
    if unknown := sorted(used - {*PLACEHOLDERS, *sizes}):
        raise ValueError(
            f"{{{unknown[0]}}} has no value; give --size NAME=N, or write {{{{ and }}}} for braces"
        )
    if unused := sorted(set(sizes) - used):
        raise ValueError(f"--size gives {unused[0]}, but the command has no {{{unused[0]}}}")
    if mode == "batch":
        raise ValueError("--mode batch is for the workloads; a command takes strong or weak")
    if mode == "weak" and not used - {"run"}:
        raise ValueError(
            "nothing in the command grows; weak scaling needs a placeholder, "
            "as in --size rows=1000 -- ... --rows {rows}"
        )
    flags = {word.split("=")[0] for word in template}
    if "--checkpoint" in flags and "--restart" not in flags:
        raise ValueError("a run would resume from the --checkpoint of another; add --restart")


def plan_command(
    template: Sequence[str],
    name: str | None,
    mode: str,
    ranks: Sequence[int],
    threads: Sequence[int],
    sizes: Mapping[str, Size],
    is_program: bool = False,
) -> list[CommandRun]:
    """`template` is a command line of plait's without the program, or all of another program's."""
    subcommands = list(takewhile(re.compile(r"[a-z][a-z-]*").fullmatch, template))
    if not subcommands and not is_program:
        raise ValueError("expected a workload, or a command of plait's such as -- ml fit kmeans")
    check_template(template, mode, sizes)
    own_name = re.sub(r"[^\w.+-]", "_", Path(template[0]).name)
    job = name or (own_name if is_program else "-".join(subcommands))
    used = placeholders_in(template)

    def work(r: int, t: int, growth: float) -> float:
        if mode != "weak":
            return 1
        if sizes:
            return growth
        return (r if used & {"ranks", "cores"} else 1) * (t if used & {"threads", "cores"} else 1)

    return [
        CommandRun(job, mode, r, t, template, sizes, work(r, t, growth), is_program)
        for r, t, growth in layouts(ranks, threads)
    ]
