"""Linear models on sparse, text-like rows, against LIBLINEAR."""

from __future__ import annotations

import importlib
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, Case, Measurement, best_time, in_own_process

SIZE = 40_000
ENTRIES = 60
# LIBLINEAR's primal and dual solvers for each loss.
SOLVERS = {"squared-hinge": (2, 1), "logistic": (0, 7)}


def texts(bench: Bench) -> Path:
    """Rows of unit length whose words follow Zipf's law, labelled by a noisy linear rule."""
    path = bench.file("ml-texts.libsvm")
    if path.exists():
        return path
    random = np.random.default_rng(0)
    chances = np.cumsum(1 / np.arange(1, SIZE + 1))
    rule = random.standard_normal(SIZE)
    with path.open("w") as file:
        for draws in np.searchsorted(chances, chances[-1] * random.random((SIZE, 3 * ENTRIES))):
            words = np.sort(list(dict.fromkeys(draws))[:ENTRIES])
            values = random.random(len(words)) + 0.5
            values /= np.linalg.norm(values)
            label = 1 if values @ rule[words] + 0.3 * random.standard_normal() > 0 else -1
            entries = (f"{word + 1}:{value:.6f}" for word, value in zip(words, values, strict=True))
            print(label, *entries, file=file)
    return path


def read(path: Path) -> tuple[Any, Any]:
    x, y = importlib.import_module("sklearn.datasets").load_svmlight_file(str(path))
    return x, y


def liblinear(path: Path, loss: str, solver: int) -> Measurement:
    library = importlib.import_module("liblinear.liblinearutil")
    x, y = read(path)
    problem = library.problem(y, x, bias=1)
    began = time.perf_counter()
    model = library.train(problem, library.parameter(f"-s {solver} -c 1 -B 1 -q"))
    seconds = time.perf_counter() - began
    weights, intercept = model.get_decfun(model.get_labels().index(1))
    margins = y * (x @ np.array(weights) + intercept)
    losses = np.logaddexp(0, -margins) if loss == "logistic" else np.maximum(0, 1 - margins) ** 2
    return Measurement(seconds, (np.square(weights).sum() + intercept**2) / 2 + losses.sum())


def scipy_product(path: Path) -> Measurement:
    x = read(path)[0].astype(np.float32)
    weights = np.ones(x.shape[1], np.float32)
    return Measurement(best_time(lambda: x @ weights > 0))


def cases(bench: Bench) -> Iterator[Case]:
    model = bench.file("ml-linear.h5")

    def fit(loss: str, *more: str) -> Measurement:
        flags = ("--data", texts(bench), "--loss", loss, *more, "--output", model)
        return bench.measure("ml", "fit", "linear", *flags, result="objective")

    def peer(loss: str, solver: int) -> Measurement:
        return in_own_process(liblinear, texts(bench), loss, solver)

    def predict() -> Measurement:
        fit("squared-hinge")
        return bench.measure("ml", "predict", "--model", model, "--data", texts(bench))

    for loss, solvers in SOLVERS.items():
        yield Case(
            f"Linear model, 40,000 sparse rows, {loss}",
            partial(fit, loss, "--liblinear"),
            {f"LIBLINEAR -s {solver}": partial(peer, loss, solver) for solver in solvers},
            required_ratio=1.5,
            lower_result_counts=True,
            without_new_flags=partial(fit, loss),
        )
    yield Case(
        "Linear model, predicting those rows",
        predict,
        {"SciPy": lambda: in_own_process(scipy_product, texts(bench))},
        required_ratio=0.5,
    )
