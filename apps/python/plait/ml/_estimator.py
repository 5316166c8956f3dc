"""What the estimators share: samples in, a compiled model kept, files and pickles out."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags, assert_all_finite
from sklearn.utils.validation import check_is_fitted, validate_data

from plait import _core
from plait._arrays import (
    Array,
    ArrayLike,
    Path,
    dtype_of,
    from_dlpack,
    is_on_device,
    on_host,
    precision_of,
    reals,
    seed_of,
)
from plait._files import as_file, file_bytes
from plait._process import warn
from plait._ranks import Comm, gathered, handle_of, of_root, require_same

Report = dict[str, Any]


def to_samples(x: ArrayLike, dtype: DTypeLike) -> _core.Samples:
    if not scipy.sparse.issparse(x):
        return _core.Samples(reals(x, dtype))
    if x.shape[1] >= 2**31:
        raise _core.Error(f"X has {x.shape[1]} features; expected fewer than 2^31")
    if not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()
    parts = ((x.data, dtype), (x.indptr, np.int64), (x.indices, np.int32))
    values, offsets, columns = (np.ascontiguousarray(*part) for part in parts)
    return _core.Samples(values, offsets, columns, x.shape[1])


class Estimator(BaseEstimator):
    # The kind of the library's model, and the arguments that stand for its options by another name.
    _kind: ClassVar[str]
    _names: ClassVar[dict[str, str]] = {}
    # The values that Plait takes of those arguments of scikit-learn that it supports in part.
    _supported: ClassVar[dict[str, tuple[Any, ...]]] = {}

    def save(self, path: Path) -> None:
        """Writes the model for `plait.load`, the command and C++. With several ranks, call it on
        one."""
        self._fitted().save(os.fspath(path))

    def prepare(self, X: ArrayLike) -> ArrayLike:
        """X in the units of the fitted attributes. That is X itself, unless the command fitted the
        model with --divide-by or --standardize. All other methods take X as stored."""
        steps = self._fitted().preparation()
        x = self._checked(X, reset=False)
        if steps["divide_by"] != 1:
            x = x / steps["divide_by"]
        if steps["means"].size:
            x = (x.toarray() if scipy.sparse.issparse(x) else x) - steps["means"]
        if steps["deviations"].size:
            x = x @ scipy.sparse.diags(1 / steps["deviations"])
        return x

    def __sklearn_is_fitted__(self) -> bool:
        return "_model" in vars(self)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        state = dict(vars(self))
        if model := state.get("_model"):
            state["_model"] = file_bytes(model), model.is_double
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)
        if "_model" in state:
            content, in_double = state["_model"]
            self._model = _core.MlModel.load(as_file(content), in_double)

    def _fitted(self) -> _core.MlModel:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        return self._model

    def _parameter(self, name: str) -> Any:
        value = self._fitted().parameter(name)
        if isinstance(value, np.ndarray):
            # It is a copy, so a change would be lost.
            value.flags.writeable = False
        return value

    def _checked(self, X: ArrayLike, reset: bool, least_rows: int = 1) -> ArrayLike:
        x = on_host(X) if np.ma.isMaskedArray(X) else from_dlpack(X)
        if isinstance(x, np.ndarray) and x.ndim > 2:
            x = x.reshape(len(x), -1)
        # Looking for a data frame takes scikit-learn longer than a small prediction takes.
        if is_plain(x) and not hasattr(self, "feature_names_in_"):
            if reset:
                self.n_features_in_ = x.shape[1]
            if x.shape[1] == getattr(self, "n_features_in_", None):
                return x
        return validate_data(
            self,
            x,
            reset=reset,
            skip_check_array=is_on_device(x) or is_plain(x),
            accept_sparse="csr",
            ensure_all_finite=False,
            ensure_min_samples=least_rows,
        )

    def _training_rows(self, X: ArrayLike, comm: Comm) -> ArrayLike:
        self.__dict__.pop("_model", None)
        self._check_arguments()
        return self._checked(X, reset=True, least_rows=1 if comm is None else 0)

    def _check_arguments(self) -> None:
        for name, values in self._supported.items():
            value = getattr(self, name)
            if not (np.ndim(value) == 0 and value in values):
                expected = " or ".join(map(repr, values))
                raise _core.Error(f"{name} is {value!r}; Plait supports {expected}")

    def _agree(self, x: ArrayLike, comm: Comm) -> np.dtype[Any]:
        """Refuses ranks that ask for different fits, and returns the type that holds all rows."""
        if comm is None:
            return precision_of(x)
        require_same(comm, "their estimator", type(self).__name__)
        for name, value in self.get_params().items():
            if name != "random_state":
                require_same(comm, name, on_host(value) if np.ndim(value) else value)
        require_same(comm, "their columns", list(getattr(self, "feature_names_in_", [])))
        shares = gathered(comm, (x.shape[0], precision_of(x)))
        return np.result_type(np.float32, *(dtype for rows, dtype in shares if rows))

    def _seed(self, comm: Comm) -> int:
        return of_root(comm, seed_of(self.random_state))

    def _fit_model(
        self, x: _core.Samples, y: _core.Targets | None, options: dict[str, Any], comm: Comm
    ) -> Report:
        ranks = handle_of(comm)
        self._model, report = _core.fit_ml(self._kind, x, y, options, self._names, ranks)
        self._model.columns.names = list(getattr(self, "feature_names_in_", []))
        for shortcoming in report["shortcomings"]:
            warn(shortcoming, ConvergenceWarning)
        return report

    def _adopt(self, model: _core.MlModel) -> Self:
        self._model = model
        self.n_features_in_ = model.columns.count
        if names := model.columns.names:
            self.feature_names_in_ = np.array(names, dtype=object)
        return self

    def _apply(self, method: str, X: ArrayLike) -> Array:
        model = self._fitted()
        x = self._checked(X, reset=False)
        with naming_bad_values(x):
            result: Array = model.apply(method, to_samples(x, dtype_of(model)))
        return result


def is_plain(x: ArrayLike) -> bool:
    """Whether scikit-learn's check, which takes as long as a small fit, would change nothing."""
    plain = type(x) is np.ndarray or (scipy.sparse.issparse(x) and x.format == "csr")
    return plain and x.dtype.kind == "f" and x.ndim == 2 and 0 not in x.shape


@contextmanager
def naming_bad_values(x: ArrayLike, counts: bool = False) -> Iterator[None]:
    """The library finds such values in a pass that it makes anyway. This adds the words that
    scikit-learn's users know."""
    try:
        yield
    except _core.Error as error:
        try:
            if not is_on_device(x):
                assert_all_finite(x)
                if counts and 0 not in x.shape and x.min() < 0:
                    raise ValueError("Negative values in data")
        except ValueError as cause:
            raise _core.Error(f"{error} ({cause})") from None
        raise
