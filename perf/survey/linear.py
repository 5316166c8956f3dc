"""Fits of linear models, to the same objective."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from survey import Call, Draw, Job, Timed, fitting, module

LINEAR = "sklearn.linear_model"


def objective(x: Any, y: Any, loss: str, c: float, l1_ratio: float, model: Any) -> float:
    w = np.atleast_2d(model.coef_).astype(np.float64)
    scores = x @ w.T + model.intercept_
    if "hinge" in loss:
        w = np.column_stack([w, model.intercept_])
    penalty = l1_ratio * np.abs(w).sum() + (1 - l1_ratio) * np.square(w).sum() / 2
    if loss == "squared":
        return float(penalty + c * np.square(scores[:, 0] - y).sum())
    signs = np.where(y[:, np.newaxis] == (np.arange(len(w)) if len(w) > 1 else 1), 1, -1)
    if "hinge" in loss:
        losses = np.maximum(0, 1 - signs * scores) ** (1 if loss == "hinge" else 2)
    elif len(w) == 1:
        losses = np.logaddexp(0, -signs * scores)
    else:
        losses = module("scipy.special").logsumexp(scores, axis=1) - scores[signs > 0]
    return float(penalty + c * losses.sum())


def fits(draw: Draw, kind: str, x: Any) -> Iterator[Job]:
    title = f"{kind} {x.shape[0]:,} × {x.shape[1]:,}, {x.dtype}"
    y = draw.responses(x)[:, 0].astype(x.dtype)
    peers = {"scikit-learn": fitting(f"{LINEAR}.Ridge", x, y)}
    loss = partial(objective, x, y, "squared", 0.5, 0)
    yield Job(f"Ridge, {title}", fitting("plait.ml.Ridge", x, y), peers, loss)
    alpha = 0.02 * np.abs(x.T @ (y - y.mean())).max() / len(y)
    ours, theirs = (
        fitting(f"{home}.ElasticNet", x, y, alpha=alpha, l1_ratio=0.9)
        for home in ("plait.ml", LINEAR)
    )
    loss = partial(objective, x, y, "squared", 0.5 / (len(y) * alpha), 0.9)
    yield Job(f"Elastic net, {title}", ours, {"scikit-learn": theirs}, loss)
    for classes in (2, draw.size(4, 16)):
        y = draw.labels(x, classes)
        solvers = ["lbfgs", "newton-cg"] + ["newton-cholesky"] * (classes * x.shape[1] < 2000)
        peers = {
            solver: fitting(f"{LINEAR}.LogisticRegression", x, y, solver=solver)
            for solver in solvers
        }
        loss = partial(objective, x, y, "logistic", 1, 0)
        yield Job(
            f"Logistic, {classes} classes, {title}",
            fitting("plait.ml.LogisticRegression", x, y),
            peers,
            loss,
        )
        for hinge in ("hinge", "squared_hinge"):
            ours, theirs = (
                fitting(f"{home}.LinearSVC", x, y, loss=hinge)
                for home in ("plait.ml", "sklearn.svm")
            )
            loss = partial(objective, x, y, hinge, 1, 0)
            yield Job(
                f"LinearSVC, {hinge}, {classes} classes, {title}",
                ours,
                {"scikit-learn": theirs},
                loss,
            )


def ridge_search(draw: Draw) -> Job:
    x = draw.rows(draw.size(5000, 30000), draw.size(50, 200), "float64", 1e3)
    y, cs = draw.responses(x)[:, 0], np.geomspace(1e-4, 1e3, 8)
    data, labels = draw.file("rows.npy"), draw.file("responses.npy")

    def ours() -> Call:
        np.save(data, x)
        np.save(labels, y)
        words = [
            draw.build / "bin" / "plait",
            "ml",
            "cross-validate",
            "linear",
            "--loss",
            "squared",
        ]
        words += [
            "--data",
            data,
            "--labels",
            labels,
            "--C",
            ",".join(map(str, cs)),
            "--precision",
            "double",
        ]
        line = [*map(str, words), "--quiet", "--json"]
        return lambda: Timed(json.loads(subprocess.check_output(line))["seconds"])

    peers = {"RidgeCV": fitting(f"{LINEAR}.RidgeCV", x, y, alphas=0.5 / cs)}
    return Job(f"`cross-validate`, ridge, 8 values of C, {len(x):,} × {x.shape[1]}", ours, peers)


def jobs(draw: Draw) -> Iterator[Job]:
    yield from fits(
        draw, "small", draw.rows(draw.size(50, 500), draw.size(3, 20), draw.precision())
    )
    yield from fits(
        draw, "tall", draw.rows(draw.size(10000, 40000), draw.size(10, 60), draw.precision())
    )
    yield from fits(
        draw,
        "ill-conditioned",
        draw.rows(draw.size(2000, 6000), draw.size(50, 200), "float64", 1e3),
    )
    yield from fits(
        draw, "wide", draw.rows(draw.size(100, 600), draw.size(2000, 8000), draw.precision())
    )
    texts = draw.texts(
        draw.size(5000, 20000), draw.size(20000, 100000), draw.size(30, 100), draw.precision()
    )
    yield from fits(draw, "sparse", texts)
    yield ridge_search(draw)
