"""The matrix language beside Eigen, Highway and plain loops, and its examples beside NumPy."""

from __future__ import annotations

import functools
import itertools
import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Bench, Case, Measurement

EXAMPLES = Path(__file__).resolve().parents[2] / "apps" / "examples" / "language"
# The others stand beside Eigen.
PEERS = {
    "sort": "vqsort",
    "argsort": "std::sort",
    "top_k": "std::partial_sort_copy",
    "median": "std::nth_element",
    "histogram": "a plain loop",
    "cumulative_sum": "std::partial_sum",
    "group_by": "a plain loop",
}
# Plait's seconds and the peer's, by the name of an operation and its operands.
Times = dict[str, tuple[float, float]]
Choice = Callable[[Times], list[tuple[float, float]]]


def survey(bench: Bench, threads: int, _round: int) -> Times:
    command = [str(bench.build / "bin" / "bench_language"), "--benchmark_format=json"]
    environment = {**os.environ, "OMP_NUM_THREADS": str(threads)}
    rows = json.loads(subprocess.check_output(command, env=environment))["benchmarks"]
    for row in rows:
        if row.get("error_occurred"):
            raise RuntimeError(f"{row['name']}: {row['error_message']}")
    return {row["name"]: (row["seconds"], row["baseline_seconds"]) for row in rows}


def named(prefix: str) -> Choice:
    return lambda times: [pair for name, pair in times.items() if name.startswith(prefix + "/")]


def operations(times: Times) -> list[tuple[float, float]]:
    return [pair for name, pair in times.items() if not name.startswith(("tiny/", "deferred/"))]


def worst(choose: Choice) -> Choice:
    return lambda times: [min(choose(times), key=lambda pair: pair[1] / pair[0])]


def surveyed_cases(bench: Bench) -> Iterator[Case]:
    """One run times everything, both sides in turn. A case is a geometric mean over part of it."""
    program = bench.build / "bin" / "bench_language"
    if not program.exists():
        return
    runs = functools.cache(partial(survey, bench))

    def case(name: str, peer: str, choose: Choice, ratio: float | None, threads: int = 1) -> Case:
        def side(which: int) -> Callable[[], Measurement]:
            rounds = itertools.count()
            return lambda: Measurement(
                statistics.geometric_mean(
                    pair[which] for pair in choose(runs(threads, next(rounds)))
                )
            )

        return Case(name, side(0), {peer: side(1)}, ratio)

    names = subprocess.check_output([program, "--benchmark_list_tests"], text=True).splitlines()
    yield case("All operations, one thread", "the peers", operations, 1.2)
    yield case("The worst operation and shape", "its peer", worst(operations), 0.8)
    yield case("All operations, all threads", "the peers on one", operations, None, bench.threads)
    for name in dict.fromkeys(name.split("/")[0] for name in names):
        if name not in ("tiny", "deferred"):
            yield case(f"`{name}`", PEERS.get(name, "Eigen"), named(name), 0.8)
    for name in (name.rpartition("/")[0] for name in names if name.startswith("tiny/")):
        yield case(f"24 × 24: `{name.removeprefix('tiny/')}`", "Eigen", named(name), None)
    title = "Three deferred statements and a sum"
    yield case(title, "one expression", named("deferred"), 1 / 1.5, bench.threads)


def printed(words: list[object], threads: int) -> Measurement:
    as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    environment = {**os.environ, **as_root, "OMP_NUM_THREADS": str(threads)}
    result, seconds = subprocess.check_output(list(map(str, words)), env=environment).split()
    return Measurement(float(seconds), float(result))


def example_case(
    bench: Bench, title: str, name: str, arguments: Callable[[], list[object]], ranks: int = 1
) -> Case:
    launcher = ["mpirun", "-n", ranks] * (ranks > 1)
    program = [*launcher, bench.build / "bin" / f"example_{name}"]
    twin = [sys.executable, EXAMPLES / f"{name}.py"]
    return Case(
        title,
        lambda: printed([*program, *arguments()], bench.threads // ranks),
        {"NumPy": lambda: printed([*twin, *arguments()], bench.threads)},
        required_ratio=1,
        tolerance=1e-6,
    )


def cases(bench: Bench) -> Iterator[Case]:
    yield from surveyed_cases(bench)

    def blobs(rows: int, features: int) -> Path:
        def make() -> np.typing.NDArray[np.float64]:
            random = np.random.default_rng(rows)
            noise = random.standard_normal((rows, features))
            return noise + 3 * np.eye(features)[random.integers(8, size=rows)]

        return bench.array_file(f"language-blobs-{rows}x{features}.npy", make)

    def decaying() -> Path:
        random = np.random.default_rng(0)
        return bench.array_file(
            "language-decaying.npy",
            lambda: (
                (random.standard_normal((10000, 200)) * 0.85 ** np.arange(200))
                @ random.random((200, 1500))
            ),
        )

    mixture = "Gaussian mixture, 100,000 × 20, 8 components, 10 rounds"
    for ranks, where in ((1, ""), (2, ", on two ranks")):
        yield example_case(
            bench, mixture + where, "gaussian_mixture", lambda: [blobs(100000, 20), 8, 10], ranks
        )
    yield example_case(
        bench, "Randomised SVD, 10,000 × 1,500, rank 30", "randomised_svd", lambda: [decaying(), 30]
    )
    neighbours = "10 nearest of 50,000 rows of 64, for 2,000 queries"
    yield example_case(
        bench, neighbours, "nearest_neighbours", lambda: [blobs(50000, 64), blobs(2000, 64), 10]
    )
