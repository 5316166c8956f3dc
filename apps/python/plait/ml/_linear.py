"""Linear models, which minimise ½|w|² + C Σ weight · loss, under scikit-learn's three names."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.utils.metaestimators import available_if

from plait import _core
from plait._arrays import Array, ArrayLike, on_host
from plait._ranks import Comm, failing_together
from plait.ml._classifier import Classifier, ProbabilisticClassifier, column_of, weights_of
from plait.ml._estimator import Estimator, Report, naming_bad_values, to_samples

INTERCEPT = {"fit_intercept": (True,), "intercept_scaling": (1,)}
REGRESSION_LOSSES = {"epsilon_insensitive": "absolute", "squared_epsilon_insensitive": "squared"}


class Linear(Estimator):
    _kind = "linear"

    def _options(self, loss: str) -> dict[str, Any]:
        liblinear = getattr(self, "solver", "liblinear") == "liblinear"
        same = {name: getattr(self, name) for name in ("C", "tol", "max_iter")}
        return same | {"loss": loss, "liblinear": liblinear}

    def _note(self, report: Report) -> Self:
        self.n_iter_: int = report["iterations"]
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
        options = self._options(getattr(self, "loss", "logistic").replace("_", "-"))
        return self._note(self._fit(lambda _: options, X, y, sample_weight, comm))

    def decision_function(self, X: ArrayLike) -> Array:
        """[rows] for two classes, where a positive value means the second; else [rows, classes]."""
        values = self._apply("decision_values", X)
        return values[:, 0] if values.shape[1] == 1 else values


class LogisticRegression(LinearClassifier, ProbabilisticClassifier):
    """Logistic regression, with the arguments of `sklearn.linear_model.LogisticRegression`.

    With `solver="liblinear"` the intercept is penalised, and each of several classes is fitted
    against the rest. All other solvers name one model, with a free intercept and the multinomial
    loss. `tol` is on the share of the objective that is still to be gained.

    After `fit`: `classes_`, `coef_`, `intercept_`, `n_iter_` (Newton steps) and `objective_`.
    """

    _supported = {
        "penalty": ("l2",),
        "l1_ratio": (0, None),
        "solver": ("lbfgs", "liblinear", "newton-cg", "newton-cholesky", "sag", "saga"),
        "warm_start": (False,),
        **INTERCEPT,
    }

    def __init__(
        self,
        penalty: str = "l2",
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


def is_calibrated(svc: LinearSVC) -> bool:
    return svc.__sklearn_is_fitted__() and svc._parameter("sigmoids").size > 0


class LinearSVC(LinearClassifier):
    """A linear support vector classifier, with the arguments of `sklearn.svm.LinearSVC`.

    `loss` is "squared_hinge" or "hinge". `tol` is on the share of the objective that is still to be
    gained.

    After `fit`: `classes_`, `coef_`, `intercept_`, `n_iter_` (Newton steps) and `objective_`.
    """

    _supported = {
        "penalty": ("l2",),
        "loss": ("squared_hinge", "hinge"),
        "multi_class": ("ovr",),
        **INTERCEPT,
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

    @available_if(is_calibrated)
    def predict_proba(self, X: ArrayLike) -> Array:
        """[rows, classes], of a model that the command fitted with --probability."""
        return self._apply("probabilities", X)


class LinearSVR(RegressorMixin, Linear):
    """Linear support vector regression, with the arguments of `sklearn.svm.LinearSVR`.

    `loss` is "epsilon_insensitive" or "squared_epsilon_insensitive". As there, the intercept is
    penalised. `tol` is on the share of the objective that is still to be gained.

    After `fit`: `coef_`, `intercept_`, `n_iter_` (Newton steps) and `objective_`.
    """

    _supported = {"loss": tuple(REGRESSION_LOSSES), **INTERCEPT}

    def __init__(
        self,
        *,
        epsilon: float = 0.0,
        tol: float = 1e-4,
        C: float = 1.0,
        loss: str = "epsilon_insensitive",
        fit_intercept: bool = True,
        intercept_scaling: float = 1,
        dual: bool | str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        max_iter: int = 1000,
    ) -> None:
        self.epsilon = epsilon
        self.tol = tol
        self.C = C
        self.loss = loss
        self.fit_intercept = fit_intercept
        self.intercept_scaling = intercept_scaling
        self.dual = dual
        self.verbose = verbose
        self.random_state = random_state
        self.max_iter = max_iter

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike = None, *, comm: Comm = None
    ) -> Self:
        """Fits one real response."""
        with failing_together(comm):
            x = self._training_rows(X, comm)
            responses = np.ascontiguousarray(on_host(column_of(y, x.shape[0])), np.float64)
            weights = weights_of(sample_weight, x.shape[0])
        targets = _core.Targets(responses, _core.Labels(), weights, False, [])
        samples = to_samples(x, self._agree(x, comm))
        options = self._options(REGRESSION_LOSSES[self.loss]) | {"epsilon": self.epsilon}
        with naming_bad_values(x), naming_bad_values(responses):
            report = self._fit_model(samples, targets, options, comm)
        return self._note(report)

    def predict(self, X: ArrayLike) -> Array:
        """w·x + b for each row."""
        return self._apply("decision_values", X)[:, 0]

    @property
    def coef_(self) -> Array:
        """[features]."""
        return np.asarray(self._parameter("weights")[0])
