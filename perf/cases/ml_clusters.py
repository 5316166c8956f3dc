"""k-means with thousands of clusters, against faiss and SuperKMeans."""

from __future__ import annotations

import importlib
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, Case, Measurement, in_own_process
from numpy.typing import NDArray

from cases.ml import fashion

ROUNDS = 10
VECTOR_CLUSTERS = 2048


def vectors(bench: Bench, rank: int) -> Path:
    """300,000 × 128: `rank` normal factors of unit variance in all, and noise of a tenth."""

    def make() -> NDArray[np.float32]:
        random = np.random.default_rng(0)
        factors = random.standard_normal((300_000, rank), np.float32)
        loadings = random.standard_normal((rank, 128), np.float32) / np.float32(rank**0.5)
        noise = random.standard_normal((300_000, 128), np.float32)
        return np.asarray(factors @ loadings + np.float32(0.1) * noise)

    return bench.array_file(f"ml-vectors-{rank}.npy", make)


def inertia_of(x: Any, centres: Any, labels: Any) -> float:
    return float(np.square(x - centres[labels]).sum(dtype=np.float64))


def faiss_rounds(data: Path, start: Path) -> Measurement:
    faiss = importlib.import_module("faiss")
    x, centres = np.load(data), np.load(start)
    began = time.perf_counter()
    model = faiss.Kmeans(x.shape[1], len(centres), niter=ROUNDS, max_points_per_centroid=len(x))
    model.train(x, init_centroids=centres)
    seconds = time.perf_counter() - began
    return Measurement(seconds, inertia_of(x, model.centroids, model.assign(x)[1]))


def super_kmeans(data: Path, clusters: int, hierarchical: bool) -> Measurement:
    """On all rows. Only the hierarchical case's time has the last assignment in it."""
    x = np.load(data)
    began = time.perf_counter()
    model = importlib.import_module("superkmeans").SuperKMeans(
        clusters, x.shape[1], hierarchical=hierarchical, iters=ROUNDS, sampling_fraction=1.0
    )
    centres = model.train(x)
    trained = time.perf_counter()
    labels = model.assign(x, centres)
    ended = time.perf_counter() if hierarchical else trained
    return Measurement(ended - began, inertia_of(x, centres, labels))


def cases(bench: Bench) -> Iterator[Case]:
    def fit(data: Path, *flags: object) -> Measurement:
        return bench.measure("ml", "fit", "kmeans", "--data", data, *flags, result="inertia")

    def start(rank: int) -> Path:
        name = f"ml-vectors-{rank}-centres.npy"
        return bench.array_file(name, lambda: np.load(vectors(bench, rank))[:VECTOR_CLUSTERS])

    def exact(rank: int) -> Measurement:
        return fit(vectors(bench, rank), "--init", start(rank), "--max-iter", ROUNDS)

    def faiss(rank: int) -> Measurement:
        return in_own_process(faiss_rounds, vectors(bench, rank), start(rank))

    yield Case(
        "k-means, Fashion-MNIST, k = 1,024, seeding and 10 rounds",
        lambda: fit(fashion(bench, "train")[0], "--clusters", 1024, "--max-iter", ROUNDS),
        {
            "SuperKMeans": lambda: in_own_process(
                super_kmeans, fashion(bench, "train")[0], 1024, False
            )
        },
        required_ratio=1,
        lower_result_counts=True,
    )
    for rank in (32, 128):
        yield Case(
            f"k-means, 300,000 × 128 of rank {rank}, k = 2,048, 10 rounds",
            partial(exact, rank),
            {"faiss": partial(faiss, rank)},
            required_ratio=2.5 if rank == 32 else None,
        )
    yield Case(
        "k-means, 300,000 × 128 of rank 32, k = 2,048, hierarchical",
        lambda: fit(vectors(bench, 32), "--clusters", VECTOR_CLUSTERS, "--hierarchical"),
        {
            "SuperKMeans": lambda: in_own_process(
                super_kmeans, vectors(bench, 32), VECTOR_CLUSTERS, True
            )
        },
        required_ratio=1.2,
        lower_result_counts=True,
    )
