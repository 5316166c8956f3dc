from __future__ import annotations

import itertools
from typing import Any, Self

import numpy as np
import scipy.sparse
from sklearn.utils.metaestimators import available_if

from plait import _core
from plait._arrays import Array, ArrayLike
from plait._ranks import Comm
from plait.ml._classifier import Classifier


def has_probabilities(svc: SVC) -> bool:
    if not svc.probability:
        raise AttributeError("predict_proba needs probability=True")
    return True


class SVC(Classifier):
    """A support vector classifier, with the arguments of `sklearn.svm.SVC`.

    `kernel` is "rbf", "linear" or "poly". `cache_size` is in megabytes, over all ranks.

    After `fit`: `classes_`, `support_` (among this rank's rows), `support_vectors_`, `n_support_`,
    `dual_coef_`, `intercept_`, `n_iter_` (the SMO steps of all pairs together) and, with a linear
    kernel, `coef_`. Signs are scikit-learn's: of two classes, a positive value means the second.
    """

    _kind = "svm"
    _supported = {"decision_function_shape": ("ovr", "ovo")}
    _balances_sample_weights = False

    def __init__(
        self,
        *,
        C: float = 1.0,
        kernel: str = "rbf",
        degree: int = 3,
        gamma: float | str = "scale",
        coef0: float = 0.0,
        shrinking: bool = True,
        probability: bool = False,
        tol: float = 1e-3,
        cache_size: float = 1024,
        class_weight: dict[Any, float] | str | None = None,
        verbose: bool = False,
        max_iter: int = -1,
        decision_function_shape: str = "ovr",
        break_ties: bool = False,
        random_state: Any = None,
    ) -> None:
        self.C = C
        self.kernel = kernel
        self.degree = degree
        self.gamma = gamma
        self.coef0 = coef0
        self.shrinking = shrinking
        self.probability = probability
        self.tol = tol
        self.cache_size = cache_size
        self.class_weight = class_weight
        self.verbose = verbose
        self.max_iter = max_iter
        self.decision_function_shape = decision_function_shape
        self.break_ties = break_ties
        self.random_state = random_state

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike = None, *, comm: Comm = None
    ) -> Self:
        """Fits one machine to each pair of classes."""

        def options(x: ArrayLike) -> dict[str, Any]:
            same = (
                "C",
                "kernel",
                "degree",
                "coef0",
                "shrinking",
                "probability",
                "tol",
                "cache_size",
            )
            gammas: dict[Any, float | None] = {"scale": None, "auto": 1 / x.shape[1]}
            return {name: getattr(self, name) for name in same} | {
                "gamma": gammas.get(self.gamma, self.gamma),
                "max_iter": None if self.max_iter == -1 else self.max_iter,
                "seed": self._seed(comm),
            }

        report = self._fit(options, X, y, sample_weight, comm)
        self.support_: Array = report["support"]
        self.n_iter_: int = report["iterations"]
        return self

    def predict(self, X: ArrayLike) -> Array:
        """The class with the most votes."""
        self._fitted()
        if not self.break_ties or len(self.classes_) == 2:
            return super().predict(X)
        if self.decision_function_shape == "ovo":
            raise _core.Error("break_ties must be False when decision_function_shape is 'ovo'")
        votes = self._against_the_rest(self._apply("decision_values", X))
        return np.asarray(self.classes_[votes.argmax(axis=1)])

    def decision_function(self, X: ArrayLike) -> Array:
        """[rows] for two classes; else [rows, classes], or with "ovo" [rows, pairs]."""
        values = self._apply("decision_values", X)
        if len(self.classes_) == 2:
            return -values[:, 0]
        return values if self.decision_function_shape == "ovo" else self._against_the_rest(values)

    @available_if(has_probabilities)
    def predict_proba(self, X: ArrayLike) -> Array:
        """[rows, classes]. Near a boundary the likeliest class may not be that of `predict`."""
        return self._apply("probabilities", X)

    @available_if(has_probabilities)
    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The logarithm of `predict_proba`."""
        return np.asarray(np.log(self.predict_proba(X)))

    @property
    def support_vectors_(self) -> ArrayLike:
        """[support vectors, features], sorted by class; sparse if X was."""
        offsets = self._parameter("support_offsets")
        if offsets.size == 0:
            return self._parameter("support")
        parts = self._parameter("support_values"), self._parameter("support_columns"), offsets
        return scipy.sparse.csr_matrix(parts, shape=(len(offsets) - 1, self.n_features_in_))

    @property
    def n_support_(self) -> Array:
        """The support vectors of each class."""
        return np.asarray(np.diff(self._parameter("class_offsets")), np.int32)

    @property
    def dual_coef_(self) -> Array:
        """[classes − 1, support vectors]."""
        return np.asarray(self._signed(self._parameter("coefficients")))

    @property
    def intercept_(self) -> Array:
        """One for each pair of classes."""
        intercepts = self._signed(self._parameter("intercepts"))
        origin = self._parameter("origin")
        # The library's kernel measures from an origin, and scikit-learn's from 0.
        shifted = origin.size and self._parameter("kernel/name") == "linear"
        return np.asarray(intercepts - self.coef_ @ origin if shifted else intercepts)

    @property
    def coef_(self) -> Array:
        """[pairs, features], of a linear kernel."""
        if self._parameter("kernel/name") != "linear":
            raise AttributeError("coef_ needs a linear kernel")
        vectors, alphas = self.support_vectors_, self.dual_coef_
        own = [slice(*ends) for ends in itertools.pairwise(self._parameter("class_offsets"))]
        return np.array(
            [
                alphas[b - 1, own[a]] @ vectors[own[a]] + alphas[a, own[b]] @ vectors[own[b]]
                for a, b in itertools.combinations(range(len(own)), 2)
            ]
        )

    def _signed(self, values: Array) -> Array:
        return -values if len(self.classes_) == 2 else values

    def _against_the_rest(self, values: Array) -> Array:
        """Each class's votes, plus less than a third for its confidence."""
        classes = len(self.classes_)
        votes, confidence = np.zeros((2, len(values), classes))
        for first, own in enumerate(np.split(values, np.cumsum(range(classes - 1, 1, -1)), axis=1)):
            votes[:, first] += (own > 0).sum(axis=1)
            votes[:, first + 1 :] += own <= 0
            confidence[:, first] += own.sum(axis=1)
            confidence[:, first + 1 :] -= own
        return np.asarray(votes + confidence / (3 * (np.abs(confidence) + 1)))
