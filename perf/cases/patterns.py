"""Fused chains against loops written by hand in Kokkos, and deferred against immediate mode."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator

from harness import Bench, Case, Measurement

SIZES = {"in L1": 1 << 12, "in L2": 1 << 16, "out of cache": 1 << 25}


def in_turn(
    bench: Bench, title: str, name: str, baseline: str, ratio: float, read: int = 0
) -> Case:
    """One benchmark times both sides in alternating bursts; the peer reports the same run."""
    runs: list[dict[str, float]] = []

    def plait() -> Measurement:
        flags = [f"--benchmark_filter=^{name}/", "--benchmark_format=json"]
        command = [str(bench.build / "bin" / "bench_patterns"), *flags]
        (row,) = json.loads(subprocess.check_output(command))["benchmarks"]
        if row.get("error_occurred"):
            raise RuntimeError(f"{name}: {row['error_message']}")
        runs.append(row)
        return Measurement(runs[-1]["seconds"])

    def peer() -> Measurement:
        return Measurement(runs[-1]["baseline_seconds"])

    return Case(title, plait, {baseline: peer}, required_ratio=ratio, bytes_read=read)


def cases(bench: Bench) -> Iterator[Case]:
    for end in ("store", "reduce"):
        for where, size in SIZES.items():
            read = 8 * size if where == "out of cache" else 0
            title = f"Chain of three patterns and a {end}, {where}"
            yield in_turn(bench, title, f"chain/{end}/{size}", "Kokkos by hand", 1 / 1.05, read)
    for ops, title in (("loops", "512 small loops"), ("tasks", "256 small sequential tasks")):
        yield in_turn(bench, f"Deferred graph of {title}", f"graph/{ops}/1024", "immediate", 1.5)
