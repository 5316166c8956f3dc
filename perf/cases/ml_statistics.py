"""Programs in the machine-learning language against NumPy and scikit-learn."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from harness import Bench, Case, Measurement, best_time, in_own_process

from cases.ml import classifier_sides

ROWS, FEATURES, CLASSES = 60000, 784, 10
PASSES, RATE = 10, 1e-9


def samples() -> tuple[Any, Any]:
    """What `patterned_counts` of benchmarks/ml/statistics.cpp makes."""
    i, j = np.ogrid[:ROWS, :FEATURES]
    x = ((i * i + 7) % 8191 * (j * j + 3) % 8191 % 8).astype(np.float32)
    return x, np.arange(ROWS) % CLASSES


def peer_covariance() -> Measurement:
    x, y = samples()

    def scatter() -> Any:
        centred = x - x[np.minimum(y, 1)]
        return centred.T @ centred

    return Measurement(best_time(scatter, 2), float(scatter().sum(dtype=np.float64)))


def peer_batch_gradient() -> Measurement:
    x, y = samples()
    responses = y.astype(np.float32)

    def descend() -> Any:
        theta = np.zeros(FEATURES, np.float32)
        for _ in range(PASSES):
            theta += np.float32(RATE) * ((responses - x @ theta) @ x)
        return theta

    return Measurement(best_time(descend, 2), float(np.linalg.norm(descend())))


def peer_stochastic_gradient() -> Measurement:
    x, y = samples()
    model = importlib.import_module("sklearn.linear_model").SGDRegressor(
        penalty=None,
        learning_rate="constant",
        eta0=RATE,
        shuffle=False,
        fit_intercept=False,
        tol=None,
        max_iter=PASSES,
    )
    return Measurement(best_time(lambda: model.fit(x, y), 2), float(np.linalg.norm(model.coef_)))


def cases(bench: Bench) -> Iterator[Case]:
    data_bytes = 4 * ROWS * FEATURES
    size = f"{ROWS}/{FEATURES}/{CLASSES}"
    yield Case(
        "The slides' GDA covariance, 60,000 × 784",
        partial(bench.benchmark, "ml", f"gda_slides/{size}"),
        {"NumPy": partial(in_own_process, peer_covariance)},
        flops=float(ROWS * FEATURES * FEATURES),
    )
    flags = ("naive-bayes", "--likelihood", "gaussian")
    yield Case(
        "Gaussian naive Bayes, Fashion-MNIST",
        *classifier_sides(bench, (*flags, "--smooth-by-largest"), "naive_bayes.GaussianNB", {}),
        without_new_flags=classifier_sides(bench, flags, "naive_bayes.GaussianNB", {})[0],
        bytes_read=data_bytes,
        tolerance=2e-3,
    )
    for descent, peer, measure in (
        ("batch", "NumPy", peer_batch_gradient),
        ("stochastic", "scikit-learn", peer_stochastic_gradient),
    ):
        yield Case(
            f"Linear regression, 60,000 × 784, {PASSES} {descent} passes",
            partial(bench.benchmark, "ml", f"gradient_passes/{descent}/{size}"),
            {peer: partial(in_own_process, measure)},
            bytes_read=PASSES * data_bytes,
            tolerance=1e-3,
        )
