"""The classifiers that are fitted from sums over each class."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.covariance import ShrunkCovariance
from sklearn.utils import Tags

from plait import _core
from plait._arrays import Array, ArrayLike
from plait._ranks import Comm
from plait.ml._classifier import ProbabilisticClassifier


def listed(priors: ArrayLike | None) -> Any:
    return None if priors is None else np.asarray(priors, dtype=np.float64).tolist()


class LinearDiscriminantAnalysis(
    ClassNamePrefixFeaturesOutMixin, TransformerMixin, ProbabilisticClassifier
):
    """Gaussian discriminant analysis, with the arguments of scikit-learn's class of this name.

    `shrinkage` is a number from 0 to 1 or "auto", for the solvers "lsqr" and "eigen". With any
    solver, `transform` measures from `xbar_` along Fisher's directions, whose signs are arbitrary.
    `priors` are scaled to a sum of 1.

    After `fit`: `classes_`, `priors_`, `means_`, `xbar_`, `covariance_`, `coef_`, `intercept_`,
    `scalings_` and `explained_variance_ratio_`.
    """

    _kind = "gda"
    _names = {"singular_tol": "tol"}
    _supported = {"solver": ("svd", "lsqr", "eigen")}

    def __init__(
        self,
        solver: str = "svd",
        shrinkage: float | str | None = None,
        priors: ArrayLike = None,
        n_components: int | None = None,
        store_covariance: bool = False,
        tol: float = 1e-4,
        covariance_estimator: ShrunkCovariance | None = None,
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

        def options(x: ArrayLike) -> dict[str, Any]:
            most = min(len(self.classes_) - 1, x.shape[1])
            if most > 0 and not 1 <= (self.n_components or 1) <= most:
                raise _core.Error(
                    f"n_components cannot be larger than {most}, the number of features or one "
                    f"fewer than the classes; it is {self.n_components}"
                )
            shrinkage = self._shrinkage()
            automatic = isinstance(shrinkage, str) and shrinkage == "auto"
            total = 1 if self.priors is None else np.abs(self.priors).sum() or 1
            return {
                "shrinkage": None if automatic else shrinkage,
                "automatic_shrinkage": automatic,
                "tol": self.tol if self.solver == "svd" and shrinkage is None else None,
                "priors": None if self.priors is None else listed(np.divide(self.priors, total)),
            }

        self._fit(options, X, y, None, comm)
        return self

    def decision_function(self, X: ArrayLike) -> Array:
        """Log posteriors up to a constant of each row; for two classes, the second's log odds."""
        values = self._apply("decision_values", X)
        if values.shape[1] == 2:
            return np.asarray(values[:, 1] - values[:, 0])
        if (common := self._common_weights()).any():
            values += (self.prepare(X) @ common - self.xbar_ @ common / 2)[:, np.newaxis]
        return values

    def transform(self, X: ArrayLike) -> Array:
        """[rows, n_components]: the coordinates along the directions that best part the classes."""
        return self._apply("project", X)[:, : self.n_components]

    @property
    def xbar_(self) -> Array:
        """[features]: the mean of the classes' means, by their priors."""
        return np.asarray(self._parameter("origin"))

    @property
    def scalings_(self) -> Array:
        """[features, directions]."""
        return np.asarray(self._parameter("directions").T)

    @property
    def explained_variance_ratio_(self) -> Array:
        """Each direction's share of the variance of the classes' means."""
        return np.asarray(self._parameter("shares")[: self.n_components])

    @property
    def _n_features_out(self) -> int:
        return len(self.explained_variance_ratio_)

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

    def _shrinkage(self) -> float | str | None:
        estimator = self.covariance_estimator
        if estimator is None:
            return self.shrinkage
        if type(estimator) is not ShrunkCovariance or estimator.assume_centered or self.shrinkage:
            raise _core.Error(
                f"covariance_estimator is {estimator!r}; Plait supports None, or a "
                "ShrunkCovariance in place of shrinkage"
            )
        return float(estimator.shrinkage)

    def _common_weights(self) -> Array:
        """The library and "svd" measure the means from their centre, and the others from 0."""
        origin: Array = self._parameter("origin")
        if self.solver == "svd" or len(self.classes_) == 2:
            return np.zeros_like(origin)
        return np.asarray(np.linalg.lstsq(self.covariance_, origin, rcond=None)[0])

    @staticmethod
    def _by_output(by_class: Array) -> Array:
        return np.diff(by_class, axis=0) if len(by_class) == 2 else by_class


class NaiveBayes(ProbabilisticClassifier):
    _kind = "naive-bayes"

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike = None, *, comm: Comm = None
    ) -> Self:
        """Takes the statistics of each class."""
        self._fit(lambda _: self._options(), X, y, sample_weight, comm)
        return self

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike = None,
        sample_weight: ArrayLike = None,
        *,
        comm: Comm = None,
    ) -> Self:
        """Adds these rows to those seen so far. The first call names all `classes`."""
        self._partial_fit(self._options, X, y, classes, sample_weight, comm)
        return self

    def predict_joint_log_proba(self, X: ArrayLike) -> Array:
        """[rows, classes]: ln p(x, class)."""
        return self._apply("decision_values", X)

    @property
    def class_count_(self) -> Array:
        """The weight of each class's rows."""
        return np.asarray(self._parameter("class_counts"))

    def _options(self) -> dict[str, Any]:
        raise NotImplementedError


class MultinomialNB(NaiveBayes):
    """Naive Bayes on counts, with the arguments of `sklearn.naive_bayes.MultinomialNB`.

    After `fit`: `classes_`, `class_count_`, `class_log_prior_`, `feature_count_` and
    `feature_log_prob_`.
    """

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

    def _options(self) -> dict[str, Any]:
        priors = self.class_prior
        if priors is None and not self.fit_prior:
            priors = np.full(len(self.classes_), 1 / len(self.classes_))
        alpha = self.alpha if self.force_alpha else max(self.alpha, 1e-10)
        return {"likelihood": "multinomial", "alpha": alpha, "class_prior": listed(priors)}

    @property
    def feature_count_(self) -> Array:
        """[classes, features]: the weighted sums of the counts."""
        return np.asarray(self._parameter("class_sums"))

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


class GaussianNB(NaiveBayes):
    """Gaussian naive Bayes, with the arguments of `sklearn.naive_bayes.GaussianNB`.

    After `fit`: `classes_`, `class_count_`, `class_prior_`, `theta_` and `var_`.
    """

    _names = {"variance_smoothing": "var_smoothing"}

    def __init__(
        self,
        *,
        priors: ArrayLike = None,
        var_smoothing: float = 1e-9,
    ) -> None:
        self.priors = priors
        self.var_smoothing = var_smoothing

    def _options(self) -> dict[str, Any]:
        return {
            "likelihood": "gaussian",
            "var_smoothing": self.var_smoothing,
            "smooth_by_largest": True,
            "priors": listed(self.priors),
        }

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
