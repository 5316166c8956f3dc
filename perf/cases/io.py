"""Loading Fashion-MNIST's 60,000 × 784 values as float32, from the page cache."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import Bench, Case, Measurement, best_time, fashion_mnist

ARRAY_GIB = 60_000 * 784 * 4 / 2**30


def input_file(bench: Bench, name: str) -> Path:
    path = bench.file(f"io-{name}")
    if not path.exists():
        pixels = bench.array_file("io-pixels.npy", lambda: fashion_mnist()[0])
        bench.plait("data", "convert", "--data", pixels, "--type", "float32", "--output", path)
    return path


def load(bench: Bench, name: str) -> Measurement:
    os.environ["PLAIT_BENCHMARK_FILE"] = str(input_file(bench, name))
    return bench.benchmark("core", "io/load_file")


def loadtxt(path: Path) -> Measurement:
    sums: list[float] = []
    seconds = best_time(lambda: sums.append(np.loadtxt(path, "f4", delimiter=",")[-1].sum()), 1)
    return Measurement(seconds, float(sums[0]))


def plain_read(path: Path) -> Measurement:
    return Measurement(best_time(lambda: np.fromfile(path, np.uint8)))


def peer_on(bench: Bench, name: str, peer: Callable[[Path], Measurement]) -> Measurement:
    return peer(input_file(bench, name))


def cases(bench: Bench) -> Iterator[Case]:
    for name, peer_name, peer, ratio in [
        ("csv", "numpy.loadtxt", loadtxt, 1.0),
        ("npy", "a plain read", plain_read, 0.5),
        ("h5", "a plain read", plain_read, 0.5),
    ]:
        yield Case(
            f"Load {name}, 60,000×784",
            partial(load, bench, f"floats.{name}"),
            {peer_name: partial(peer_on, bench, f"floats.{name}", peer)},
            required_ratio=ratio,
            memory_limit_gib=1.3 * ARRAY_GIB,
        )
