"""Fitted models applied to one row and to many, and pickled."""

from __future__ import annotations

import pickle
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from survey import Call, Draw, Job, estimator

HOMES = {
    "LogisticRegression": "linear_model",
    "LinearDiscriminantAnalysis": "discriminant_analysis",
    "GaussianNB": "naive_bayes",
    "MultinomialNB": "naive_bayes",
    "SVC": "svm",
    "BernoulliRBM": "neural_network",
    "KMeans": "cluster",
}


def applying(name: str, method: str, training: tuple[Any, ...], x: Any, **settings: Any) -> Job:
    def side(home: str) -> Call:
        model = estimator(f"{home}.{name}", **settings).fit(*training)
        if method == "pickle":
            return lambda: pickle.loads(pickle.dumps(model))
        return partial(getattr(model, method), x)

    kind = "" if isinstance(x, np.ndarray) else "sparse "
    title = f"{name}, `{method}`, {kind}{x.shape[0]:,} × {x.shape[1]:,}, {x.dtype}"
    return Job(
        title, partial(side, "plait.ml"), {"scikit-learn": partial(side, f"sklearn.{HOMES[name]}")}
    )


def jobs(draw: Draw) -> Iterator[Job]:
    shapes = [
        (draw.size(300_000, 1_500_000), draw.size(5, 30), 2),
        (draw.size(5000, 30000), draw.size(100, 800), draw.size(5, 50)),
    ]
    for rows, features, classes in shapes:
        x = draw.rows(rows, features, draw.precision())
        training = x[:1500], draw.labels(x[:1500], classes)
        for some in (x, x[:1]):
            yield applying("LogisticRegression", "predict_proba", training, some)
            yield applying("LinearDiscriminantAnalysis", "predict", training, some)
            yield applying("GaussianNB", "predict", training, some[:100_000])
            yield applying("SVC", "predict", training, some[:2000])
            yield applying(
                "KMeans",
                "predict",
                training[:1],
                some[:100_000],
                n_clusters=draw.size(8, 1000),
                max_iter=1,
            )
    yield applying("SVC", "pickle", training, training[0])
    x = draw.texts(
        draw.size(5000, 30000), draw.size(10000, 100_000), draw.size(30, 100), draw.precision()
    )
    training = x[:1000], draw.labels(x[:1000], draw.size(5, 40))
    for some in (x, x[:1]):
        yield applying("MultinomialNB", "predict", training, some)
        yield applying("LogisticRegression", "predict", training, some, max_iter=2)
        yield applying(
            "BernoulliRBM", "transform", (x[:20],), some, n_iter=1, n_components=draw.size(32, 256)
        )
