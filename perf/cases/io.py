"""Loading Fashion-MNIST's 60,000 × 784 values as float32, from the page cache."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, Case, Measurement, best_time, fashion_mnist

ARRAY_GIB = 60_000 * 784 * 4 / 2**30


def save_hdf5(path: Path, values: Any, **layout: object) -> None:
    with importlib.import_module("h5py").File(path, "w") as file:
        file.create_dataset("values", data=values, **layout)


# Files that Plait does not write itself, from the pixels.
FOREIGN: dict[str, Callable[[Path, Any], None]] = {
    "uint8.npy": np.save,
    "float64.npy": lambda path, pixels: np.save(path, pixels.astype("f8")),
    "fortran.npy": lambda path, pixels: np.save(path, np.asfortranarray(pixels, "f4")),
    "float64.h5": lambda path, pixels: save_hdf5(path, pixels.astype("f8")),
    "chunked.h5": lambda path, pixels: save_hdf5(path, pixels.astype("f4"), chunks=True),
}


def input_file(bench: Bench, name: str, copies: int = 1) -> Path:
    path = bench.file(f"io-{copies}-{name}")
    if path.exists():
        return path
    pixels = bench.array_file(
        f"io-{copies}-pixels.npy", lambda: np.tile(fashion_mnist()[0], (copies, 1))
    )
    if name in FOREIGN:
        FOREIGN[name](path, np.load(pixels))
    else:
        bench.plait("data", "convert", "--data", pixels, "--type", "float32", "--output", path)
    return path


def load(bench: Bench, name: str, copies: int = 1) -> Measurement:
    path = input_file(bench, name, copies)
    # Brings the file into the page cache, where the peer would find it.
    plain_read(path)
    os.environ["PLAIT_BENCHMARK_FILE"] = str(path)
    return bench.benchmark("core", "io/load_file")


def ten_loads(bench: Bench, name: str) -> Measurement:
    once = load(bench, name)
    return Measurement(10 * once.seconds, once.result)


def loadtxt(path: Path) -> Measurement:
    sums: list[float] = []
    seconds = best_time(lambda: sums.append(np.loadtxt(path, "f4", delimiter=",")[-1].sum()), 1)
    return Measurement(seconds, float(sums[0]))


def plain_read(path: Path) -> Measurement:
    return Measurement(best_time(lambda: np.fromfile(path, np.uint8)))


def peer_on(bench: Bench, name: str, peer: Callable[[Path], Measurement]) -> Measurement:
    return peer(input_file(bench, name))


def cases(bench: Bench) -> Iterator[Case]:
    for name in ["float32.csv", "float32.npy", "float32.h5", *FOREIGN]:
        text = name.endswith("csv")
        peer_name, peer = ("numpy.loadtxt", loadtxt) if text else ("a plain read", plain_read)
        yield Case(
            f"Load {name}, 60,000×784",
            partial(load, bench, name),
            {peer_name: partial(peer_on, bench, name, peer)},
            required_ratio=1.0 if text else 0.5,
            memory_limit_gib=1.3 * ARRAY_GIB,
        )
    for name in ["float32.csv", "float32.npy", "float32.h5"]:
        yield Case(
            f"Ten times the rows, {name}",
            partial(load, bench, name, 10),
            {"ten loads of 60,000 rows": partial(ten_loads, bench, name)},
            memory_limit_gib=13 * ARRAY_GIB,
        )
