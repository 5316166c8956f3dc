from __future__ import annotations

import os

import numpy as np
from numpy.typing import DTypeLike

from plait import _core
from plait._arrays import Path, is_double
from plait.ml._estimator import Estimator
from plait.ml._kmeans import KMeans
from plait.ml._linear import LinearSVC, LinearSVR, LogisticRegression
from plait.ml._rbm import BernoulliRBM
from plait.ml._statistics import GaussianNB, LinearDiscriminantAnalysis, MultinomialNB
from plait.ml._svm import SVC


def estimator_for(kind: str, model: _core.MlModel) -> Estimator:
    """With the arguments that define the model, as far as its file records them."""
    held, settings = model.parameter, model.settings
    c = settings.get("C", 1.0)
    if kind == "kmeans":
        return KMeans(len(held("centres")))
    if kind == "rbm":
        return BernoulliRBM(len(held("hidden_bias")))
    if kind == "gda":
        return LinearDiscriminantAnalysis(shrinkage=settings.get("shrinkage") or None)
    if kind == "svm":
        kernel = {name: held(name) for name in ("kernel", "gamma", "degree", "coef0")}
        return SVC(C=c, probability=held("sigmoids").size > 0, **kernel)
    if kind == "naive-bayes" and held("likelihood") == "gaussian":
        return GaussianNB(var_smoothing=settings.get("variance_smoothing", 1e-9))
    if kind == "naive-bayes":
        return MultinomialNB(alpha=settings.get("alpha", 1.0))
    if not model.classes.values:
        return LinearSVR(C=c)
    if held("loss") == "logistic":
        return LogisticRegression(C=c)
    return LinearSVC(loss=held("loss").replace("-", "_"), C=c)


def load(path: Path, dtype: DTypeLike = np.float32) -> Estimator:
    """The fitted estimator for a file of `plait ml fit` or of an estimator's `save`."""
    name = os.fspath(path)
    model = _core.MlModel.load(name, is_double(dtype))
    return estimator_for(_core.kind_of_file(name), model)._adopt(model)
