"""Reads the JSON files that runs leave, and gives workloads and commands one form."""

from __future__ import annotations

import json
import math
import shlex
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from plan import Problem, job_name

Record = dict[str, Any]

FORMAT_VERSION = 2
KINDS = ("run", "command", "program", "projection", "ladder")
PHASES = {"compute": "Compute", "halo_wait": "Halo wait", "all_reduce": "Collectives", "io": "I/O"}


@dataclass(frozen=True)
class Spread:
    low: float
    middle: float
    high: float


@dataclass(frozen=True, order=True)
class Build:
    preset: str
    commit: str
    version: str
    kokkos: str
    execution_space: str
    simd: str
    processor: str
    compiler: str = ""
    mpi: str = ""


@dataclass(frozen=True)
class Measurement:
    """One repeat of one run."""

    job: str
    mode: str
    # A command's template, and the sizes of its smallest run; empty for a workload.
    command: str
    base_sizes: str
    problem: str
    # In any unit that a study shares: the arithmetic of a workload, the growth of a command.
    work: float
    build: Build
    host: str
    ranks: int
    threads: int
    seconds: float
    # Over the ranks, with the mean in the middle. Empty if a program was timed from outside.
    phases: dict[str, Spread]
    peak_memory_bytes: float | None
    nodes: int | None = None
    # The CPUs of each rank on the first node.
    binding: str = ""
    oversubscribed: bool = False
    is_program: bool = False
    results: Record = field(default_factory=dict)
    byte_count: float | None = None
    ceilings: tuple[float, float] | None = None

    @property
    def cores(self) -> int:
        return self.ranks * self.threads


def positive(value: Any) -> float:
    if not isinstance(value, int | float) or not 0 < value < math.inf:
        raise ValueError(f"{value!r} stands where a positive number belongs")
    return float(value)


def describe_problem(strand: str, problem: Problem) -> str:
    noun = "image" if strand == "neuro" else "row"
    return (
        f"{problem.batch:,} {noun}{'s' * (problem.batch > 1)} of "
        f"{problem.height} × {problem.width}, {problem.steps:,} step{'s' * (problem.steps > 1)}"
    )


def shared_fields(record: Record, timing: Record) -> Record:
    """Version 1 says nothing of the compiler, MPI and the ranks' places."""
    names = (record["preset"], record["commit"], timing["plait_version"])
    target = (timing.get("kokkos_version", ""), timing["execution_space"], timing["simd"])
    tools = (timing.get("compiler", ""), timing.get("mpi_library", ""))
    memory, nodes = timing.get("peak_memory_bytes"), timing.get("nodes")
    return {
        "mode": str(record["mode"]),
        "build": Build(*map(str, (*names, *target, timing["machine"]["processor"], *tools))),
        "host": str(timing["machine"]["host"]),
        "ranks": int(positive(timing["ranks"])),
        "threads": int(positive(timing["threads"])),
        "seconds": positive(timing["seconds"]),
        "phases": {
            name: Spread(*(float(timing["phases"][name][key]) for key in ("min", "mean", "max")))
            for name in dict.fromkeys([*PHASES, *timing["phases"]])
        },
        "peak_memory_bytes": positive(memory) if memory else None,
        "nodes": int(positive(nodes)) if nodes else None,
        "binding": " | ".join(timing.get("binding", [])),
        "oversubscribed": bool(timing.get("oversubscribed")),
    }


def outside_fields(record: Record) -> Record:
    """Of a program that has reported nothing."""
    seen = record["outside"]
    return {
        "mode": str(record["mode"]),
        "build": Build(str(record["preset"]), str(record["commit"]), "", "", "", "", ""),
        "host": str(seen["host"]),
        "ranks": int(positive(record["ranks"])),
        "threads": int(positive(record["threads"])),
        "seconds": positive(seen["ended"] - seen["started"]),
        "phases": {},
        "peak_memory_bytes": None,
        "nodes": int(positive(record["nodes"])),
        "oversubscribed": record["ranks"] * record["threads"] > record["cpus"],
    }


def measurement_of(record: Record) -> Measurement:
    if record["kind"] == "run":
        peaks = record.get("ceilings")
        return Measurement(
            job=job_name(str(record["strand"]), str(record.get("split", "auto"))),
            command="",
            base_sizes="",
            problem=describe_problem(record["strand"], Problem(**record["problem"])),
            work=positive(record["flop_count"]),
            results={"parts": record["parts"]} if "parts" in record else {},
            byte_count=positive(record["byte_count"]),
            ceilings=peaks and (positive(peaks["flops"]), positive(peaks["bytes_per_second"])),
            **shared_fields(record, record),
        )
    is_program = record["kind"] == "program"
    report = {} if is_program else record["report"]
    timing = record["timing"] if is_program else report["timing"]
    return Measurement(
        job=str(record["name"]),
        command=shlex.join([*["plait"] * (not is_program), *record["template"]]),
        base_sizes=", ".join(f"{n} = {s['base']:,}" for n, s in record["base_sizes"].items()),
        problem=", ".join(f"{name} = {size:,}" for name, size in record["sizes"].items()),
        work=positive(record["growth"]),
        is_program=is_program,
        results={key: value for key, value in report.items() if not isinstance(value, dict | list)},
        **(shared_fields(record, timing) if timing else outside_fields(record)),
    )


def check_contents(record: Record) -> None:
    if record["kind"] == "ladder":
        if not isinstance(record["preset"], str):
            raise ValueError("its preset is not text")
        for rate in record["gflops"].values():
            positive(rate)
    elif record["kind"] == "projection":
        projection_of(record)
    else:
        measurement_of(record)


@dataclass(frozen=True)
class Projection:
    job: str
    preset: str
    problem: str
    cores_per_node: int
    latency_seconds: float
    bytes_per_second: float
    contention: float
    over_tcp: bool
    checked_ranks: list[int]
    exact_sums: bool
    seconds: dict[int, Spread]
    efficiency: dict[int, Spread]


def projection_of(record: Record) -> Projection:
    """The first projections were of sparse coding alone, and had no range."""
    strand, network = str(record.get("strand", "neuro")), record["network"]
    seconds = {
        int(positive(point["nodes"])): Spread(
            *(positive(point.get(key, point["seconds"])) for key in ("low", "seconds", "high"))
        )
        for point in record["points"]
    }
    efficiency = {}
    for point, (nodes, time) in zip(record["points"], seconds.items(), strict=True):
        share = seconds[1].middle / time.middle / nodes
        low, high = map(positive, point.get("efficiency_range", (share, share)))
        efficiency[nodes] = Spread(low, share, high)
    return Projection(
        job_name(strand, str(record.get("split", "auto"))),
        str(record["preset"]),
        describe_problem(strand, Problem(**record["problem"])),
        int(record["cores_per_node"]),
        positive(network["latency_seconds"]),
        positive(network["bytes_per_second"]),
        positive(network.get("contention", 1)),
        bool(network.get("eager_limit")),
        [int(ranks) for ranks in record["checked_ranks"]],
        bool(record.get("exact_sums", True)),
        seconds,
        efficiency,
    )


def read_record(path: Path) -> Record:
    content = path.read_bytes()
    try:
        record = json.loads(content)
    except ValueError as error:
        if (copies := content.count(b'"plait_version"')) > 1:
            raise ValueError(
                f"{path} holds the output of {copies} separate runs: the launcher is not of "
                "plait's MPI. Under Slurm add --srun=--mpi=pmix, or another of `srun --mpi=list`"
            ) from error
        raise ValueError(f"{path} is not JSON: {error}") from error
    if not isinstance(record, dict) or record.get("kind") not in KINDS:
        raise ValueError(f"{path} is not a record of a scaling study")
    if (version := record.get("format_version", 1)) not in range(1, FORMAT_VERSION + 1):
        raise ValueError(f"{path} has format version {version!r}; expected 1 to {FORMAT_VERSION}")
    try:
        check_contents(record)
    except KeyError as error:
        raise ValueError(f"{path} lacks the key {error}") from error
    except (ValueError, TypeError, AttributeError) as error:
        raise ValueError(f"{path} is a damaged record: {error}") from error
    return record


def read_records(folders: Iterable[Path]) -> list[Record]:
    paths: dict[Path, None] = {}
    for folder in folders:
        if not folder.is_dir():
            raise ValueError(f"{folder} is not a folder")
        paths |= dict.fromkeys(sorted(folder.resolve().glob("*.json")))
    return [read_record(path) for path in paths]


def of_kind(records: Iterable[Record], *kinds: str) -> list[Record]:
    return [record for record in records if record["kind"] in kinds]
