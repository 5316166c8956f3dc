from __future__ import annotations

import math
import os

from numpy.typing import DTypeLike

from plait import _core
from plait._arrays import Path, asks_double
from plait.ml._estimator import Estimator
from plait.ml._kmeans import KMeans
from plait.ml._linear import LinearSVC, LogisticRegression
from plait.ml._rbm import BernoulliRBM
from plait.ml._regression import REGRESSION_LOSSES, LinearSVR
from plait.ml._statistics import GaussianNB, LinearDiscriminantAnalysis, MultinomialNB
from plait.ml._svm import SVC


def estimators(base: type[Estimator]) -> list[type[Estimator]]:
    return [base, *(kind for own in base.__subclasses__() for kind in estimators(own))]


def estimator_for(kind: str, model: _core.MlModel) -> Estimator:
    """With the arguments that define the model, as far as its file records them."""
    held, settings = model.parameter, model.settings
    c = settings.get("C", 1.0)
    if kind == "kmeans":
        return KMeans(len(held("centres")))
    if kind == "rbm":
        return BernoulliRBM(len(held("hidden_bias")))
    if kind == "gda":
        solver = "svd" if "singular_tolerance" in settings else "lsqr"
        shrinkage = "auto" if settings.get("automatic_shrinkage") else settings.get("shrinkage")
        return LinearDiscriminantAnalysis(solver, shrinkage or None)
    if kind == "svm":
        kernel = {name: held(f"kernel/{name}") for name in ("gamma", "degree", "coef0")}
        return SVC(C=c, kernel=held("kernel/name"), probability=held("sigmoids").size > 0, **kernel)
    if kind == "naive-bayes" and held("likelihood") == "gaussian":
        return GaussianNB(var_smoothing=settings.get("variance_smoothing", 1e-9))
    if kind == "naive-bayes":
        return MultinomialNB(alpha=settings.get("alpha", 1.0))
    if kind != "linear":
        return next(own for own in estimators(Estimator) if getattr(own, "_kind", "") == kind)()
    same = {
        name: settings[name] for name in ("fit_intercept", "intercept_scaling") if name in settings
    }
    l1_ratio = settings.get("l1_ratio", 0.0)
    if not model.classes.values:
        loss = next(name for name, own in REGRESSION_LOSSES.items() if own == held("loss"))
        return LinearSVR(C=c, loss=loss, epsilon=settings.get("epsilon", 0.0), **same)
    if held("loss") == "logistic":
        solver = "liblinear" if settings.get("liblinear", True) else "lbfgs"
        c = c if settings.get("penalty", True) else math.inf
        return LogisticRegression(C=c, l1_ratio=l1_ratio, solver=solver, **same)
    return LinearSVC("l1" if l1_ratio == 1 else "l2", held("loss").replace("-", "_"), C=c, **same)


def load(path: Path, dtype: DTypeLike | None = None) -> Estimator:
    """The fitted estimator for a file of `plait ml fit` or of an estimator's `save`."""
    name = os.fspath(path)
    model = _core.MlModel.load(name, asks_double(dtype))
    return estimator_for(_core.kind_of_file(name), model)._adopt(model)
