"""The parts of a comparison. Each file in cases/ has `cases(bench)`, which yields Case objects."""

from __future__ import annotations

import gzip
import json
import multiprocessing
import os
import subprocess
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

FASHION_MNIST = Path("/usr/share/datasets/fashion-mnist")
SECONDS_PER_UNIT = {"ns": 1e-9, "us": 1e-6, "ms": 1e-3, "s": 1.0}


@dataclass(frozen=True)
class Measurement:
    seconds: float
    # What was computed, such as an energy or an accuracy. Both sides must agree on it.
    result: float | None = None
    peak_bytes: int | None = None


@dataclass(frozen=True)
class Case:
    name: str
    plait: Callable[[], Measurement]
    # The ratio is taken against the fastest of these.
    peers: Mapping[str, Callable[[], Measurement]] = field(default_factory=dict)
    required_ratio: float | None = None
    memory_limit_gib: float | None = None
    # The work that any method must do; the larger of the two times is the floor.
    flops: float = 0.0
    bytes_read: float = 0.0
    # The relative difference allowed between the two sides' results.
    tolerance: float = 1e-4
    # Whether the result is a loss that need only be no higher than the peers'.
    lower_result_counts: bool = False
    # False for a case that only serves to compare two builds.
    in_manual: bool = True
    # What the build that `--against` names runs instead, if it lacks a flag of `plait`.
    without_new_flags: Callable[[], Measurement] | None = None


@dataclass(frozen=True)
class Bench:
    """A build of Plait, and a folder for the inputs that cases make."""

    build: Path
    threads: int

    def file(self, name: str) -> Path:
        folder = self.build / "perf-data"
        folder.mkdir(exist_ok=True)
        return folder / name

    def array_file(self, name: str, make: Callable[[], NDArray[Any]]) -> Path:
        """An npy file, made on first use."""
        path = self.file(name)
        if not path.exists():
            np.save(path, make())
        return path

    def plait(self, *arguments: object, threads: int | None = None) -> dict[str, Any]:
        """The JSON report of a `plait` command, with `peak_bytes` added."""
        return self._run(["plait", *arguments, "--json"], threads)

    def measure(
        self, *arguments: object, result: str | None = None, threads: int | None = None
    ) -> Measurement:
        """The `seconds` of a `plait` command; `result` names the key to compare."""
        report = self.plait(*arguments, threads=threads)
        value = report[result] if result else None
        return Measurement(report["seconds"], value, report["peak_bytes"])

    def benchmark(self, module: str, name: str, threads: int | None = None) -> Measurement:
        """One Google Benchmark case. Its counter `result`, if any, is the value to compare."""
        report = self._run(
            [f"bench_{module}", f"--benchmark_filter=^{name}(/real_time|/manual_time)?$"]
            + ["--benchmark_format=json"],
            threads,
        )
        (row,) = report["benchmarks"]
        if row.get("error_occurred"):
            raise RuntimeError(f"{name}: {row['error_message']}")
        seconds = row["real_time"] * SECONDS_PER_UNIT[row["time_unit"]]
        return Measurement(seconds, row.get("result"), report["peak_bytes"])

    def _run(self, command: Sequence[object], threads: int | None) -> dict[str, Any]:
        words = [str(self.build / "bin" / str(command[0])), *map(str, command[1:])]
        environment = {**os.environ, "OMP_NUM_THREADS": str(threads or self.threads)}
        # A child's own resource usage starts from this process's peak, so GNU time measures it.
        peak = self.file("peak-kib.txt")
        timed = ["time", "--format=%M", f"--output={peak}", *words]
        done = subprocess.run(timed, env=environment, capture_output=True, text=True, check=False)
        if done.returncode != 0:
            raise RuntimeError(f"{' '.join(words)} failed: {done.stderr.strip()}")
        return {**json.loads(done.stdout), "peak_bytes": int(peak.read_text()) * 1024}


def best_time(work: Callable[[], object], repeats: int = 3) -> float:
    """The shortest of several runs of `work`."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def in_own_process(peer: Callable[..., Measurement], *arguments: object) -> Measurement:
    """Runs a module-level function in a new interpreter, so that a peer's threads, patches and
    memory end with it. Import the peer inside that function."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_with_peak_memory, peer, *arguments).result()


def _with_peak_memory(peer: Callable[..., Measurement], *arguments: object) -> Measurement:
    measurement = peer(*arguments)
    status = Path("/proc/self/status").read_text()
    return replace(measurement, peak_bytes=int(status.split("VmHWM:")[1].split()[0]) * 1024)


def fashion_mnist(part: str = "train") -> tuple[NDArray[np.uint8], NDArray[np.uint8]]:
    """The images [N, 784] and labels [N] of "train" or "t10k"."""

    def read(name: str, header: int) -> NDArray[np.uint8]:
        content = gzip.decompress((FASHION_MNIST / f"{part}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header)

    return read("images-idx3", 16).reshape(-1, 784), read("labels-idx1", 8)
