"""Ten rounds of k-means from the same centres."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from survey import Call, Draw, Job, fitting, module

ROUNDS = 10


def faiss(x: Any, start: Any) -> Call:
    def call() -> Any:
        model = module("faiss").Kmeans(
            x.shape[1],
            len(start),
            niter=ROUNDS,
            max_points_per_centroid=len(x),
            min_points_per_centroid=1,
        )
        model.train(x, init_centroids=start.astype(np.float32))
        return model

    return call


def inertia(x: Any, model: Any) -> float:
    centres = model.centroids if hasattr(model, "centroids") else model.cluster_centers_
    return float(
        np.square(module("sklearn.metrics").pairwise_distances_argmin_min(x, centres)[1]).sum()
    )


def jobs(draw: Draw) -> Iterator[Job]:
    shapes = (
        ((100, 1000), (2, 10), (2, 10)),
        ((300_000, 1_000_000), (2, 8), (4, 32)),
        ((50_000, 150_000), (2, 3), (2000, 5000)),
        ((30_000, 80_000), (6, 16), (500, 2000)),
        ((10_000, 40_000), (64, 400), (20, 300)),
    )
    for rows, features, clusters in shapes:
        x = draw.rows(draw.size(*rows), draw.size(*features), draw.precision())
        start = x[: draw.size(*clusters)].copy()
        settings = {"n_clusters": len(start), "init": start, "max_iter": ROUNDS, "tol": 0}
        peers: dict[str, Callable[[], Call]] = {
            "scikit-learn": fitting("sklearn.cluster.KMeans", x, **settings),
            "faiss": partial(faiss, x, start),
        }
        title = f"k-means, k = {len(start):,}, {len(x):,} × {x.shape[1]}, {x.dtype}"
        yield Job(title, fitting("plait.ml.KMeans", x, **settings), peers, partial(inertia, x))
