"""Labels and weights on their way to a classifier."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_array, column_or_1d

from plait import _core
from plait._arrays import (
    Array,
    ArrayLike,
    dtype_of,
    from_dlpack,
    from_labels,
    is_on_device,
    on_host,
    to_labels,
    without_mask,
)
from plait._ranks import Comm, failing_together, gathered
from plait.ml._estimator import Estimator, Report, naming_bad_values, to_samples

MOST_COUNTED_LABEL = 1 << 16


def labels_on_host(y: ArrayLike) -> ArrayLike:
    return on_host(y) if is_on_device(y) else from_dlpack(without_mask(y, "y"))


def column_of(y: ArrayLike, rows: int) -> Array:
    if y is None:
        raise _core.Error("the estimator requires y to be passed, but the target y is None")
    y = labels_on_host(y)
    column: Array = y if type(y) is np.ndarray and y.ndim == 1 else column_or_1d(y, warn=True)
    if len(column) != rows:
        raise _core.Error(f"y has {len(column)} entries; expected one for each of {rows} samples")
    return column


def weights_of(sample_weight: ArrayLike | None, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    if np.ndim(given := on_host(without_mask(sample_weight, "sample_weight"))) == 0:
        return np.full(rows, given, dtype=np.float64)
    weights: Array = check_array(
        given, ensure_2d=False, dtype=np.float64, order="C", ensure_min_samples=0
    )
    if weights.shape != (rows,):
        raise _core.Error(f"sample_weight has shape {weights.shape}; expected ({rows},)")
    if rows and not weights.any():
        raise _core.Error("every sample_weight is zero; expected some above it")
    return weights


def encode(y: Array) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them."""
    if (
        y.dtype.kind in "iu"
        and len(y)
        and max(-(low := int(y.min())), y.max()) < MOST_COUNTED_LABEL
    ):
        # A sort would take a tenth of the time of a naive Bayes fit.
        numbers = np.subtract(y, low, dtype=np.intp)
        present = np.bincount(numbers) > 0
        positions = np.cumsum(present, dtype=np.int32) - 1
        return (np.flatnonzero(present) + low).astype(y.dtype), positions.take(numbers)
    if len(y):
        check_classification_targets(y)
    return np.unique(y, return_inverse=True)


class Classifier(ClassifierMixin, Estimator):
    _takes_counts = False
    # scikit-learn's linear models balance the classes' weights, and its SVC their rows.
    _balances_sample_weights = True

    def predict(self, X: ArrayLike) -> Array:
        """The class of each row."""
        positions = self._apply("predict", X)
        return self.classes_.take(positions)

    def _fit(
        self,
        options: Callable[[ArrayLike], dict[str, Any]],
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None,
        comm: Comm,
    ) -> Report:
        with failing_together(comm):
            x = self._training_rows(X, comm)
            own_classes, positions = encode(column_of(y, x.shape[0]))
            weights = weights_of(sample_weight, x.shape[0])
        dtype = self._agree(x, comm)
        self.classes_: Array = own_classes
        if comm is not None:
            seen = [classes for classes in gathered(comm, own_classes) if len(classes)]
            self.classes_ = np.unique(np.concatenate(seen or [own_classes]))
            positions = np.searchsorted(self.classes_, own_classes)[positions]
        class_weight = getattr(self, "class_weight", None)
        balanced = isinstance(class_weight, str) and class_weight == "balanced"
        factors = []
        if balanced and not self._balances_sample_weights:
            own_counts = np.bincount(positions, minlength=len(self.classes_))
            counts = np.sum(gathered(comm, own_counts), axis=0)
            factors, balanced = (counts.mean() / counts).tolist(), False
        elif class_weight is not None and not balanced:
            factors = self._class_factors(class_weight).tolist()
        indices = positions.astype(np.int32, copy=False)
        targets = _core.Targets(indices, to_labels(self.classes_), weights, balanced, factors)
        with naming_bad_values(x, self._takes_counts):
            return self._fit_model(to_samples(x, dtype), targets, options(x), comm)

    def _partial_fit(
        self,
        options: Callable[[], dict[str, Any]],
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike,
        sample_weight: ArrayLike | None,
        comm: Comm,
    ) -> None:
        earlier = vars(self).get("_model")
        with failing_together(comm):
            if earlier is None and classes is None:
                raise _core.Error("classes must be passed on the first call to partial_fit.")
            known = self.classes_ if classes is None else np.unique(labels_on_host(classes))
            if earlier is not None and not np.array_equal(known, self.classes_):
                raise _core.Error(
                    f"classes is {known}; expected those of the first call, {self.classes_}"
                )
            x = self._checked(X, reset=earlier is None, least_rows=1 if comm is None else 0)
            own_classes, positions = encode(column_of(y, x.shape[0]))
            if len(unknown := np.setdiff1d(own_classes, known)):
                raise _core.Error(f"y has the labels {unknown}; expected some of {known}")
            weights = weights_of(sample_weight, x.shape[0])
        dtype = self._agree(x, comm)
        self.classes_ = known
        indices = np.searchsorted(known, own_classes).astype(np.int32)[positions]
        targets = _core.Targets(indices, to_labels(known), weights, False, [])
        samples = to_samples(x, dtype if earlier is None else dtype_of(earlier))
        with naming_bad_values(x, self._takes_counts):
            self._fit_model(
                samples, targets, options() | {"partial": True, "earlier": earlier}, comm
            )

    def _class_factors(self, class_weight: Any) -> Array:
        if not isinstance(class_weight, dict):
            raise _core.Error(f"class_weight is {class_weight!r}; expected 'balanced' or a dict")
        classes = self.classes_.tolist()
        # A fold may lack a class, so only a dict that also leaves one out is suspect.
        if (unknown := set(class_weight) - set(classes)) and set(classes) - set(class_weight):
            raise _core.Error(f"class_weight names {unknown}; the classes are {classes}")
        return np.array([class_weight.get(label, 1.0) for label in classes], dtype=np.float64)

    def _adopt(self, model: _core.MlModel) -> Self:
        self.classes_ = from_labels(model.classes)
        return super()._adopt(model)


class ProbabilisticClassifier(Classifier):
    def predict_proba(self, X: ArrayLike) -> Array:
        """[rows, classes], in the order of `classes_`."""
        return self._apply("probabilities", X)

    def predict_log_proba(self, X: ArrayLike) -> Array:
        """The logarithm of `predict_proba`, which does not underflow."""
        return self._apply("log_posteriors", X)
