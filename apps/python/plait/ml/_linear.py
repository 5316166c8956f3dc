"""Linear models, which minimise penalty + C Σ weight · loss, under scikit-learn's names."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.utils.metaestimators import available_if

from plait import _core
from plait._arrays import Array, ArrayLike
from plait._ranks import Comm
from plait.ml._classifier import Classifier, ProbabilisticClassifier
from plait.ml._estimator import Estimator, Report


class Linear(Estimator):
    _kind = "linear"

    def _options(self, loss: str) -> dict[str, Any]:
        liblinear = getattr(self, "solver", "liblinear") == "liblinear"
        same = {name: getattr(self, name) for name in ("C", "tol", "max_iter", "fit_intercept")}
        scaling = self.intercept_scaling if liblinear and self.fit_intercept else None
        return same | {"loss": loss, "liblinear": liblinear, "intercept_scaling": scaling}

    def _start(self) -> list[float] | None:
        if not (getattr(self, "warm_start", False) and self.__sklearn_is_fitted__()):
            return None
        start: list[float] = (
            np.column_stack([self._parameter("weights"), self._parameter("intercepts")])
            .ravel()
            .tolist()
        )
        return start

    def _note(self, report: Report) -> Self:
        self.n_iter_: Any = report["iterations"]
        self.objective_: float = report["objective"]
        return self

    @property
    def coef_(self) -> Array:
        """[outputs, features]: one output for two classes, and else one for each."""
        return np.asarray(self._parameter("weights"))

    @property
    def intercept_(self) -> Array:
        """[outputs]."""
        return np.asarray(self._parameter("intercepts"))


class LinearClassifier(Linear, Classifier):
    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike = None, *, comm: Comm = None
    ) -> Self:
        """Fits one output for two classes, and else one for each."""
        start = {"start": self._start()}
        loss = getattr(self, "loss", "logistic").replace("_", "-")
        return self._note(
            self._fit(lambda _: self._options(loss) | start, X, y, sample_weight, comm)
        )

    def decision_function(self, X: ArrayLike) -> Array:
        """[rows] for two classes, where a positive value means the second; else [rows, classes]."""
        values = self._apply("decision_values", X)
        return values[:, 0] if values.shape[1] == 1 else values


class LogisticRegression(LinearClassifier, ProbabilisticClassifier):
    """Logistic regression, with the arguments of `sklearn.linear_model.LogisticRegression`.

    With `solver="liblinear"` the intercept is penalised, and each of several classes is fitted
    against the rest. All other solvers name one model, with a free intercept and the multinomial
    loss. Every solver takes any `l1_ratio`. `C=np.inf` or `penalty=None` fits without a penalty.
    `tol` is on the share of the objective that is still to be gained.

    After `fit`: `classes_`, `coef_`, `intercept_`, `n_iter_` and `objective_`.
    """

    _supported = {
        "penalty": ("l2", "l1", "elasticnet", None),
        "solver": ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
    }

    def __init__(
        self,
        penalty: str | None = "l2",
        *,
        C: float = 1.0,
        l1_ratio: float | None = 0.0,
        dual: bool = False,
        tol: float = 1e-4,
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        random_state: Any = None,
        solver: str = "lbfgs",
        max_iter: int = 100,
        verbose: int = 0,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.penalty = penalty
        self.C = C
        self.l1_ratio = l1_ratio
        self.dual = dual
        self.tol = tol
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.random_state = random_state
        self.solver = solver
        self.max_iter = max_iter
        self.verbose = verbose
        self.warm_start = warm_start
        self.n_jobs = n_jobs

    def _options(self, loss: str) -> dict[str, Any]:
        if self.penalty is None or np.inf == self.C:
            return super()._options(loss) | {"penalty": False, "C": None}
        if self.penalty == "elasticnet" and self.l1_ratio is None:
            raise _core.Error("l1_ratio is None; the penalty 'elasticnet' needs a number")
        return super()._options(loss) | {"l1_ratio": 1 if self.penalty == "l1" else self.l1_ratio}

    def _note(self, report: Report) -> Self:
        return super()._note(report | {"iterations": np.array([report["iterations"]])})


def is_calibrated(svc: LinearSVC) -> bool:
    return svc.__sklearn_is_fitted__() and svc._parameter("sigmoids").size > 0


class LinearSVC(LinearClassifier):
    """A linear support vector classifier, with the arguments of `sklearn.svm.LinearSVC`.

    `loss` is "squared_hinge" or "hinge". `tol` is on the share of the objective that is still to be
    gained.

    After `fit`: `classes_`, `coef_`, `intercept_`, `n_iter_` and `objective_`.
    """

    _supported = {
        "penalty": ("l2", "l1"),
        "loss": ("squared_hinge", "hinge"),
        "multi_class": ("ovr",),
    }

    def __init__(
        self,
        penalty: str = "l2",
        loss: str = "squared_hinge",
        *,
        dual: bool | str = "auto",
        tol: float = 1e-4,
        C: float = 1.0,
        multi_class: str = "ovr",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        class_weight: dict[Any, float] | str | None = None,
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.penalty = penalty
        self.loss = loss
        self.dual = dual
        self.tol = tol
        self.C = C
        self.multi_class = multi_class
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.class_weight = class_weight
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    def _options(self, loss: str) -> dict[str, Any]:
        if self.penalty == "l1" and loss == "hinge":
            raise _core.Error("penalty is 'l1', and loss 'hinge'; expected 'squared_hinge'")
        return super()._options(loss) | {"l1_ratio": int(self.penalty == "l1")}

    @available_if(is_calibrated)
    def predict_proba(self, X: ArrayLike) -> Array:
        """[rows, classes], of a model that the command fitted with --probability."""
        return self._apply("probabilities", X)
