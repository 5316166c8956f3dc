"""Linear models of one real response."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import RegressorMixin

from plait import _core
from plait._arrays import Array, ArrayLike, on_host
from plait._ranks import Comm, failing_together, gathered
from plait.ml._classifier import column_of, weights_of
from plait.ml._estimator import naming_bad_values, to_samples
from plait.ml._linear import Linear

REGRESSION_LOSSES = {"epsilon_insensitive": "absolute", "squared_epsilon_insensitive": "squared"}


class Regressor(RegressorMixin, Linear):
    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike = None, *, comm: Comm = None
    ) -> Self:
        """Fits one real response."""
        start = self._start()
        with failing_together(comm):
            x = self._training_rows(X, comm)
            responses = np.ascontiguousarray(on_host(column_of(y, x.shape[0])), np.float64)
            weights = weights_of(sample_weight, x.shape[0])
        targets = _core.Targets(responses, _core.Labels(), weights, False, [])
        samples = to_samples(x, self._agree(x, comm))
        total = sum(gathered(comm, x.shape[0] if weights is None else weights.sum()))
        options = self._objective(total) | {"start": start}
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

    def _objective(self, total_weight: float) -> dict[str, Any]:
        raise NotImplementedError


class LinearSVR(Regressor):
    """Linear support vector regression, with the arguments of `sklearn.svm.LinearSVR`.

    `loss` is "epsilon_insensitive" or "squared_epsilon_insensitive". As there, the intercept is
    penalised. `tol` is on the share of the objective that is still to be gained.

    After `fit`: `coef_`, `intercept_`, `n_iter_` (steps of the solver) and `objective_`.
    """

    _supported = {"loss": tuple(REGRESSION_LOSSES)}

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

    def _objective(self, total_weight: float) -> dict[str, Any]:
        return self._options(REGRESSION_LOSSES[self.loss]) | {"epsilon": self.epsilon}


class LeastSquares(Regressor):
    @property
    def intercept_(self) -> Any:
        """A number."""
        return float(self._parameter("intercepts")[0])

    def _squares(self, scale: float) -> dict[str, Any]:
        """For Σ weight · error² / (2 scale) + alpha · penalty."""
        if not (np.ndim(self.alpha) == 0 and 0 <= self.alpha < np.inf):
            raise _core.Error(f"alpha is {self.alpha!r}; expected a finite number of at least 0")
        same = {name: getattr(self, name) for name in ("tol", "max_iter", "fit_intercept")}
        c = 1 / (2 * scale * self.alpha) if self.alpha else None
        return same | {"loss": "squared", "C": c, "penalty": c is not None}


class Ridge(LeastSquares):
    """Ridge regression, with the arguments of `sklearn.linear_model.Ridge`.

    Every `solver` names the same model. After `fit`: `coef_`, `intercept_` and `n_iter_`.
    """

    _supported = {"positive": (False,)}

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        fit_intercept: bool = True,
        copy_X: bool = True,
        max_iter: int | None = None,
        tol: float = 1e-4,
        solver: str = "auto",
        positive: bool = False,
        random_state: Any = None,
    ) -> None:
        self.alpha = alpha
        self.fit_intercept = fit_intercept
        self.copy_X = copy_X
        self.max_iter = max_iter
        self.tol = tol
        self.solver = solver
        self.positive = positive
        self.random_state = random_state

    def _objective(self, total_weight: float) -> dict[str, Any]:
        return self._squares(1)


class ElasticNet(LeastSquares):
    """Least squares with both penalties, with the arguments of `sklearn.linear_model.ElasticNet`.

    `l1_ratio=1` is the lasso. `tol` is on the share of the objective that is still to be gained.
    After `fit`: `coef_`, `intercept_` and `n_iter_`.
    """

    _supported = {"positive": (False,)}

    def __init__(
        self,
        alpha: float = 1.0,
        *,
        l1_ratio: float = 0.5,
        fit_intercept: bool = True,
        precompute: bool = False,
        max_iter: int = 1000,
        copy_X: bool = True,
        tol: float = 1e-4,
        warm_start: bool = False,
        positive: bool = False,
        random_state: Any = None,
        selection: str = "cyclic",
    ) -> None:
        self.alpha = alpha
        self.l1_ratio = l1_ratio
        self.fit_intercept = fit_intercept
        self.precompute = precompute
        self.max_iter = max_iter
        self.copy_X = copy_X
        self.tol = tol
        self.warm_start = warm_start
        self.positive = positive
        self.random_state = random_state
        self.selection = selection

    def _objective(self, total_weight: float) -> dict[str, Any]:
        return self._squares(total_weight) | {"l1_ratio": self.l1_ratio}
