"""A model of sparse coding on many nodes, from counted messages and bytes."""

from __future__ import annotations

import json
import math
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from plan import Problem

Record = dict[str, Any]


@dataclass(frozen=True)
class Network:
    latency_seconds: float
    bytes_per_second: float

    def messages(self, count: float, size: float) -> float:
        return count * self.latency_seconds + size / self.bytes_per_second

    def all_reduces(self, count: float, size: float, ranks: int) -> float:
        """Each as a reduce-scatter and an all-gather by recursive halving."""
        rounds = 2 * math.ceil(math.log2(ranks))
        return self.messages(count * rounds, 2 * size * (ranks - 1) / ranks)


def traffic(plait: Path, problem: Problem, ranks: int, groups: int = 0) -> Record:
    """What the busiest rank computes and sends, by the library's own decomposition."""
    words = [str(plait), "workload", "traffic", "--ranks", str(ranks), "--groups", str(groups)]
    for flag, value in vars(problem).items():
        words += [f"--{flag}", str(value)]
    record: Record = json.loads(subprocess.check_output([*words, "--json"]))
    return record


def check_counts(plait: Path, run: Record) -> None:
    """Refuses a run whose counted traffic is not what the model would use for it."""
    expected = traffic(plait, Problem(**run["problem"]), run["ranks"], run["groups"])
    for phase in ("halo_wait", "all_reduce"):
        for key in ("messages", "bytes"):
            counted, modelled = run["phases"][phase][key], expected[phase][key]
            if counted != modelled:
                raise ValueError(
                    f"on {run['ranks']} ranks, {phase} counted {counted} {key}, "
                    f"but the model has {modelled}"
                )


def seconds_on(counts: Record, ranks: int, flops: float, network: Network) -> float:
    """No overlap is assumed, though the real exchange hides behind the interior's work."""
    halo, reduce = counts["halo_wait"], counts["all_reduce"]
    compute: float = counts["flop_count"] / flops
    return (
        compute
        + network.messages(halo["messages"], halo["bytes"])
        + network.all_reduces(reduce["messages"], reduce["bytes"], ranks)
    )


def project(
    plait: Path, runs: list[Record], problem: Problem, network: Network, nodes: int, cores: int
) -> Record:
    """Strong scaling with one rank per node, each core as fast as in the smallest run."""
    if not runs:
        raise ValueError("the folder holds no run of neuro, which the model takes its speed from")
    for run in runs:
        check_counts(plait, run)
    base = min(runs, key=lambda run: run["ranks"] * run["threads"])
    busy = base["phases"]["compute"]["mean"] * base["ranks"] * base["threads"]
    flops = cores * base["flop_count"] / busy
    counts = sorted({*(2**power for power in range(nodes.bit_length())), nodes})
    return {
        "kind": "projection",
        "preset": base["preset"],
        "problem": vars(problem),
        "network": vars(network),
        "cores_per_node": cores,
        "checked_ranks": sorted({run["ranks"] for run in runs}),
        "points": [
            {"nodes": n, "seconds": seconds_on(traffic(plait, problem, n), n, flops, network)}
            for n in counts
        ],
    }
