"""Fits of the other classifiers."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from survey import Draw, Job, fitting


def fit(home: str, name: str, x: Any, y: Any, **settings: Any) -> Job:
    kind = "" if isinstance(x, np.ndarray) else "sparse "
    chosen = "".join(f", {value}" for value in settings.values())
    ours, theirs = (
        fitting(f"{own}.{name}", x, y, **settings) for own in ("plait.ml", f"sklearn.{home}")
    )
    return Job(
        f"{name}{chosen}, {kind}{x.shape[0]:,} × {x.shape[1]:,}, {x.dtype}",
        ours,
        {"scikit-learn": theirs},
    )


def jobs(draw: Draw) -> Iterator[Job]:
    gda = partial(fit, "discriminant_analysis", "LinearDiscriminantAnalysis")
    for rows, features in (
        ((60, 400), (3, 20)),
        ((50_000, 300_000), (10, 100)),
        ((100, 400), (1500, 3000)),
    ):
        x = draw.rows(draw.size(*rows), draw.size(*features), draw.precision())
        y = draw.labels(x, draw.size(2, 12))
        yield gda(x, y)
        if x.shape[1] < 1000:
            yield gda(x, y, solver="lsqr", shrinkage="auto")
        yield fit("naive_bayes", "GaussianNB", x, y)
        yield fit("naive_bayes", "MultinomialNB", np.abs(x), y)
        yield fit("svm", "SVC", x[:4000], y[:4000])
    x = draw.texts(
        draw.size(10000, 50000), draw.size(20000, 200_000), draw.size(30, 100), draw.precision()
    )
    y = draw.labels(x, draw.size(2, 20))
    yield fit("naive_bayes", "MultinomialNB", x, y)
    yield fit("svm", "SVC", x[:1500], y[:1500], kernel="linear")
