"""Writes applications.json: scikit-learn's answers for k-means, the SVM and the RBM."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.cluster import KMeans
from sklearn.neural_network import BernoulliRBM
from sklearn.svm import SVC

generator = np.random.default_rng(1)
y = np.arange(60) % 3
x = (generator.normal(size=(3, 4))[y] + generator.normal(size=(60, 4))).round(2)
x_test = generator.normal(size=(12, 4)).round(2)


def kmeans(start: Any) -> dict[str, Any]:
    model = KMeans(len(start), init=start, n_init=1, algorithm="lloyd", tol=0).fit(x)
    return {
        "start": start,
        "centres": model.cluster_centers_,
        "labels": model.labels_,
        "inertia": model.inertia_,
        "iterations": model.n_iter_,
    }


def svm(kernel: str) -> dict[str, Any]:
    model = SVC(kernel=kernel, C=2, coef0=1, tol=1e-9, decision_function_shape="ovo").fit(x, y)
    return {"decisions": model.decision_function(x_test), "labels": model.predict(x_test)}


def rbm() -> dict[str, Any]:
    visible = (x[:12] > 0).astype(float)
    model = BernoulliRBM(3, n_iter=20, random_state=0).fit(visible)
    return {
        "visible": visible,
        "weights": model.components_.T,
        "visible_bias": model.intercept_visible_,
        "hidden_bias": model.intercept_hidden_,
        "hidden": model.transform(visible),
        "free_energy": model._free_energy(visible),
    }


answers = {
    "x": x,
    "y": y,
    "x_test": x_test,
    "kmeans": kmeans(x[:5]),
    "kmeans_emptied": kmeans(np.vstack([x[:2], np.full((1, 4), 50.0), x[2:4]])),
    "svm": {kernel: svm(kernel) for kernel in ("linear", "rbf", "poly")},
    "rbm": rbm(),
}
text = json.dumps(answers, default=lambda array: array.ravel().tolist(), separators=(",", ":"))
Path(__file__).with_suffix(".json").write_text(text + "\n")
