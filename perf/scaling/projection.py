"""A model of a workload on many nodes, from counted arithmetic, messages and bytes."""

from __future__ import annotations

import json
import math
import statistics
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from plan import Problem, split_flags
from records import FORMAT_VERSION, Record, Spread


def hops(ranks: int) -> int:
    """Of an all-reduce, one after another."""
    return 2 * math.ceil(math.log2(ranks))


@dataclass(frozen=True)
class Network:
    """Each node sends and receives at once. At worst, contention makes it so many times slower."""

    latency_seconds: float
    bytes_per_second: float
    contention: float = 1
    # Of MPI over TCP, in bytes.
    eager_limit: int | None = None

    def seconds(self, transfer: Record, best: bool) -> float:
        """Of one entry of `plait workload traffic`, by the best algorithm or by Open MPI's."""
        # The latencies of one call, and how many times its bytes cross a node's link.
        latencies, passes = 1, 1.0
        if ranks := transfer["reducing_ranks"]:
            latencies = hops(ranks)
            # At best by recursive halving and doubling. Open MPI's MPI_Iallreduce in place sends
            # the whole array up a binomial tree and down.
            passes = 2 * (ranks - 1) / ranks if best else hops(ranks)
        elif self.eager_limit and not best and not transfer["overlaps"]:
            # A long message waits for leave to be sent, which in one stream queues behind the other
            # side's data. So the two directions of a blocking exchange take turns.
            passes = 2 if transfer["bytes"] > transfer["messages"] * self.eager_limit else 1
        waiting = transfer["messages"] * latencies * self.latency_seconds
        return float(waiting + passes * transfer["bytes"] / self.bytes_per_second)

    def contended(self) -> Network:
        latency, rate = (
            self.latency_seconds * self.contention,
            self.bytes_per_second / self.contention,
        )
        return replace(self, latency_seconds=latency, bytes_per_second=rate)


@dataclass(frozen=True)
class Job:
    strand: str
    problem: Problem
    split: str = "auto"
    groups: int = 0


@cache
def traffic(plait: Path, job: Job, ranks: int) -> Record:
    """What the busiest rank computes and sends, by the library's own decomposition."""
    words = [str(plait), "workload", "traffic", "--strand", job.strand, "--ranks", str(ranks)]
    words += [*job.problem.flags(), *split_flags(job.split), "--groups", str(job.groups)]
    record: Record = json.loads(subprocess.check_output([*words, "--json"]))
    return record


def checked_traffic(plait: Path, run: Record) -> Record:
    """Refuses a run whose counted traffic is not what the model would use for it."""
    # Before a circuit could be split otherwise, its record did not say.
    split = run.get("split", "rows" if run["strand"] == "circuit" else "auto")
    job = Job(run["strand"], Problem(**run["problem"]), split, run["groups"])
    expected = traffic(plait, job, run["ranks"])
    for phase in ("halo_wait", "all_reduce") if expected["exact_sums"] else ("halo_wait",):
        for key in ("messages", "bytes"):
            counted, modelled = run["phases"][phase][key], expected[phase][key]
            if counted != modelled:
                raise ValueError(
                    f"on {run['ranks']} ranks, {phase} counted {counted} {key}, but the model has "
                    f"{modelled}; the run is of another version of plait, or so small "
                    "that a cluster of k-means fell empty"
                )
    return expected


@dataclass(frozen=True)
class Core:
    """A core's seconds for one flop, where a byte of memory traffic counts as `flops_per_byte`."""

    seconds_per_flop: Spread
    flops_per_byte: float

    def work(self, counts: Record) -> float:
        return float(counts["flop_count"] + self.flops_per_byte * counts["byte_count"])


def core_of(plait: Path, runs: Sequence[Record]) -> Core:
    """The runs on most cores give the expected speed, since they share memory as a full node does.
    The fastest and the slowest rank of any run give the range."""
    most = max(run["ranks"] * run["threads"] for run in runs)
    largest = [run for run in runs if run["ranks"] * run["threads"] == most]
    ceilings = [run["ceilings"] for run in largest if "ceilings" in run]
    balances = [peaks["flops"] / peaks["bytes_per_second"] for peaks in ceilings]
    core = Core(Spread(0, 0, 0), statistics.median(balances or [0]))

    def costs(among: Sequence[Record], rank: str) -> list[float]:
        return [
            run["phases"]["compute"][rank] * run["threads"] / core.work(checked_traffic(plait, run))
            for run in among
        ]

    expected = statistics.median(costs(largest, "max"))
    speed = Spread(min(costs(runs, "mean")), expected, max(costs(runs, "max")))
    return replace(core, seconds_per_flop=speed)


def seconds_on(counts: Record, core: Core, cores: int, network: Network) -> Spread:
    """Only the low end lets transfers hide behind computing, as they do if the network card
    moves them on its own."""
    work, speed = core.work(counts) / cores, core.seconds_per_flop
    votes = {"messages": counts["votes"], "bytes": 0, "reducing_ranks": counts["ranks"]}
    transfers = [*counts["transfers"], {**votes, "overlaps": False}]
    hidden = sum(network.seconds(t, best=True) for t in transfers if t["overlaps"])
    exposed = sum(network.seconds(t, best=True) for t in transfers if not t["overlaps"])
    contended = network.contended()
    return Spread(
        max(work * speed.low, hidden) + exposed,
        work * speed.middle + sum(network.seconds(t, best=False) for t in transfers),
        work * speed.high + sum(contended.seconds(t, best=False) for t in transfers),
    )


def project(
    plait: Path, runs: Sequence[Record], job: Job, network: Network, nodes: int, cores: int
) -> Record:
    """Strong scaling with one rank per node."""
    core = core_of(plait, runs)
    # A slower core would raise the efficiency, so its range is the network's alone.
    steady = replace(core, seconds_per_flop=Spread(*[core.seconds_per_flop.middle] * 3))
    alone = seconds_on(traffic(plait, job, 1), steady, cores, network).middle

    def point(count: int) -> Record:
        counts = traffic(plait, job, count)
        time, steadily = (seconds_on(counts, each, cores, network) for each in (core, steady))
        return {
            **{"nodes": count, "low": time.low, "seconds": time.middle, "high": time.high},
            "efficiency_range": [alone / steadily.high / count, alone / steadily.low / count],
        }

    points = [point(n) for n in sorted({*(2**power for power in range(nodes.bit_length())), nodes})]
    return {
        **{"kind": "projection", "format_version": FORMAT_VERSION, "preset": runs[0]["preset"]},
        **{"strand": job.strand, "split": job.split, "problem": vars(job.problem)},
        "network": vars(network),
        "cores_per_node": cores,
        "checked_ranks": sorted({run["ranks"] for run in runs}),
        "exact_sums": traffic(plait, job, 1)["exact_sums"],
        "points": points,
    }
