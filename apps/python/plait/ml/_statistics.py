"""The classifiers that are fitted from sums over each class."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.utils import Tags, assert_all_finite

from plait._arrays import Array, ArrayLike
from plait._ranks import Comm
from plait.ml._classifier import ProbabilisticClassifier


class LinearDiscriminantAnalysis(ProbabilisticClassifier):
    """Gaussian discriminant analysis, with the arguments of scikit-learn's class of this name.

    `shrinkage` is a number from 0 to 1, for the solvers "lsqr" and "eigen". There is no
    `transform`, which is all that `n_components` would act on.

    After `fit`: `classes_`, `priors_`, `means_`, `covariance_`, `coef_` and `intercept_`.
    """

    _kind = "gda"
    _names = {"singular_tol": "tol"}
    _supported = {
        "solver": ("svd", "lsqr", "eigen"),
        "priors": (None,),
        "covariance_estimator": (None,),
    }

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | None = None,
        priors: None = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: None = None,
    ) -> None:
        self.solver = solver
        self.shrinkage = shrinkage
        self.priors = priors
        self.n_components = n_components
        self.store_covariance = store_covariance
        self.tol = tol
        self.covariance_estimator = covariance_estimator

    def fit(self, X: ArrayLike, y: ArrayLike, *, comm: Comm = None) -> Self:
        """Fits a Gaussian to each class, all with one covariance."""
        by_svd = self.solver == "svd" and self.shrinkage is None
        options = {"shrinkage": self.shrinkage, "tol": self.tol if by_svd else None}
        self._fit(lambda _: options, X, y, None, comm)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Log posteriors up to a constant of each row; for two classes, the second's log odds."""
        x = self.prepare(X)
        assert_all_finite(x)
        values: Array = x @ self.coef_.T + self.intercept_
        return values[:, 0] if values.shape[1] == 1 else values

    @property
    def priors_(self) -> Array:
        """[classes]."""
        return np.asarray(self._parameter("priors"))

    @property
    def means_(self) -> Array:
        """[classes, features]."""
        return np.asarray(self._parameter("means"))

    @property
    def covariance_(self) -> Array:
        """[features, features]."""
        return np.asarray(self._parameter("covariance"))

    @property
    def coef_(self) -> Array:
        """[classes, features], or one row for two classes."""
        return np.asarray(self._by_output(self._parameter("weights") + self._common_weights()))

    @property
    def intercept_(self) -> Array:
        """One for each row of `coef_`."""
        origin = self._parameter("origin")
        at_origin = (self._parameter("weights") + self._common_weights() / 2) @ origin
        return self._by_output(self._parameter("biases") - at_origin)

    def _common_weights(self) -> Array:
        """The library and "svd" measure the means from their centre, and the others from 0."""
        origin: Array = self._parameter("origin")
        if self.solver == "svd" or len(self.classes_) == 2:
            return np.zeros_like(origin)
        return np.asarray(np.linalg.lstsq(self.covariance_, origin, rcond=None)[0])

    @staticmethod
    def _by_output(by_class: Array) -> Array:
        return np.diff(by_class, axis=0) if len(by_class) == 2 else by_class


def listed(priors: ArrayLike | None) -> Any:
    return None if priors is None else np.asarray(priors, dtype=np.float64).tolist()


class MultinomialNB(ProbabilisticClassifier):
    """Naive Bayes on counts, with the arguments of `sklearn.naive_bayes.MultinomialNB`.

    After `fit`: `classes_`, `class_log_prior_` and `feature_log_prob_`.
    """

    _kind = "naive-bayes"
    _names = {"priors": "class_prior"}
    _takes_counts = True

    def __init__(
        self,
        *,
        alpha: float = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: ArrayLike = None,
    ) -> None:
        self.alpha = alpha
        self.force_alpha = force_alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    def fit(self, X: ArrayLike, y: ArrayLike, *, comm: Comm = None) -> Self:
        """Sums the counts of each class."""

        def options(_: ArrayLike) -> dict[str, Any]:
            priors = self.class_prior
            if priors is None and not self.fit_prior:
                priors = np.full(len(self.classes_), 1 / len(self.classes_))
            alpha = self.alpha if self.force_alpha else max(self.alpha, 1e-10)
            return {"likelihood": "multinomial", "alpha": alpha, "class_prior": listed(priors)}

        self._fit(options, X, y, None, comm)
        return self

    @property
    def class_log_prior_(self) -> Array:
        """[classes]."""
        return np.asarray(self._parameter("log_priors"))

    @property
    def feature_log_prob_(self) -> Array:
        """[classes, features]."""
        return np.asarray(self._parameter("log_probabilities"))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        tags.classifier_tags.poor_score = True
        return tags


class GaussianNB(ProbabilisticClassifier):
    """Gaussian naive Bayes, with the arguments of `sklearn.naive_bayes.GaussianNB`.

    After `fit`: `classes_`, `class_prior_`, `theta_` and `var_`.
    """

    _kind = "naive-bayes"
    _names = {"variance_smoothing": "var_smoothing"}

    def __init__(
        self,
        *,
        priors: ArrayLike = None,
        var_smoothing: float = 1e-9,
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def fit(self, X: ArrayLike, y: ArrayLike, *, comm: Comm = None) -> Self:
        """Takes the mean and variance of each feature in each class."""
        options = {
            "likelihood": "gaussian",
            "var_smoothing": self.var_smoothing,
            "smooth_by_largest": True,
            "priors": listed(self.priors),
        }
        self._fit(lambda _: options, X, y, None, comm)
        return self

    @property
    def class_prior_(self) -> Array:
        """[classes]."""
        return np.asarray(np.exp(self._parameter("log_priors")))

    @property
    def theta_(self) -> Array:
        """[classes, features]: the means."""
        return np.asarray(self._parameter("means"))

    @property
    def var_(self) -> Array:
        """[classes, features]: the variances, smoothed."""
        return np.asarray(self._parameter("variances"))
