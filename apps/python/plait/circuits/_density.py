from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import BaseEstimator, DensityMixin, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted

from plait import _core
from plait._arrays import (
    Array,
    ArrayLike,
    Path,
    asks_double,
    from_dlpack,
    is_on_device,
    needed_dtype,
    on_host,
    seed_of,
)
from plait._ranks import Comm, failing_together, gathered, handle_of, of_root, require_same
from plait.circuits._circuit import Circuit
from plait.circuits._tables import columns_of, frame_of, is_frame, rows_of


def checked(x: ArrayLike, least_rows: int = 1) -> ArrayLike:
    x = on_host(x) if np.ma.isMaskedArray(x) else from_dlpack(x)
    if is_frame(x) or is_on_device(x):
        return x
    return check_array(
        x,
        accept_sparse="csr",
        ensure_all_finite="allow-nan",
        allow_nd=True,
        ensure_min_samples=least_rows,
    )


def rows_of_all(x: ArrayLike, comm: Comm) -> ArrayLike:
    if comm is None or x is None:
        return x
    if not is_frame(x):
        return np.concatenate(gathered(comm, on_host(x)))
    import pandas

    return pandas.concat(gathered(comm, x))


class DensityEstimator(DensityMixin, BaseEstimator):
    """Chooses, builds and trains a circuit for a table or for images, as `plait circuit fit` does.

    X is an array [rows, variables], a pandas frame, which may hold text and dates, or pictures
    [N, H, W], [N, H, W, C] or [N, C, H, W]. NaN is a missing value. `shape` says that flat rows are
    images of (height, width) or (channels, height, width). `column_kinds` gives columns, by name or
    position, the kind "category", "count", "real" or "time". `effort` multiplies the work that the
    search may spend. `validation_fraction` is held out, up to 5,000 rows, unless `fit` is given
    `X_val`. Without a `dtype` it computes in float32, unless that is too coarse for X.

    After `fit`: `circuit_` for all further queries, `column_kinds_`, `validation_log_likelihood_`,
    `best_` and `candidates_`, which describe the chosen circuit and all that were tried.
    """

    def __init__(
        self,
        *,
        effort: float = 1.0,
        validation_fraction: float = 0.1,
        shape: Sequence[int] | None = None,
        random_state: Any = 0,
        dtype: str | None = None,
        column_kinds: Mapping[Hashable, str] | None = None,
    ) -> None:
        self.column_kinds = column_kinds
        self.effort = effort
        self.validation_fraction = validation_fraction
        self.shape = shape
        self.random_state = random_state
        self.dtype = dtype

    def fit(
        self, X: ArrayLike, y: None = None, *, X_val: ArrayLike = None, comm: Comm = None
    ) -> Self:
        """Searches for the circuit that does best on the validation rows. With `comm` each rank
        passes its own rows, and all ranks then hold all."""
        asks_double(self.dtype)
        with failing_together(comm):
            x = checked(X, least_rows=2 if comm is None else 0)
            held_out = None if X_val is None else checked(X_val, least_rows=int(comm is None))
        require_same(comm, "their columns", sorted(map(str, getattr(x, "columns", []))))
        x, held_out = rows_of_all(x, comm), rows_of_all(held_out, comm)
        columns = columns_of(x, self.column_kinds)
        options = {
            "effort": self.effort,
            "validation_fraction": self.validation_fraction,
            "shape": self.shape,
            "seed": of_root(comm, seed_of(self.random_state)),
            "columns": columns,
        }
        dtype: DTypeLike = self.dtype or np.float64
        if not self.dtype and "time" not in columns.kinds:
            dtype = needed_dtype(self._rows(x, columns, np.float64) if is_frame(x) else x)
        rows = self._rows(x, columns, dtype)
        validation = None if held_out is None else self._rows(held_out, columns, dtype)
        model, candidates = _core.CircuitModel.fit(rows, validation, options, handle_of(comm))
        self.circuit_ = Circuit(model)
        self.best_, *self.candidates_ = candidates
        self.validation_log_likelihood_: float = self.best_["validation_log_likelihood"]
        self.n_features_in_ = self.circuit_.variables
        self.__dict__.pop("feature_names_in_", None)
        self.column_kinds_ = dict(
            zip(columns.names or range(len(model.columns.kinds)), model.columns.kinds, strict=False)
        )
        self._no_rows = x.iloc[:0].copy() if is_frame(x) else None
        if is_frame(x) and all(isinstance(label, str) for label in x.columns):
            self.feature_names_in_ = np.array(columns.names, dtype=object)
        return self

    def score_samples(self, X: ArrayLike) -> Array:
        """The log-likelihood of each row's observed values."""
        x = self._queried(X)
        return self.circuit_.score_samples(x)

    def score(self, X: ArrayLike, y: None = None) -> float:
        """The mean log-likelihood."""
        return float(self.score_samples(X).mean(dtype=np.float64))

    def impute(self, X: ArrayLike) -> ArrayLike:
        """Rows with each missing value replaced by its mean, or its likeliest text."""
        x = self._queried(X)
        return self.circuit_.expectation(x)

    def sample(self, n_samples: int = 1, random_state: Any = None) -> ArrayLike:
        """New rows: a frame like X, or an array. They are not anonymous."""
        check_is_fitted(self)
        model = self.circuit_._model
        rows = model.query("sample", int(n_samples), {"seed": seed_of(random_state)})
        return rows if self._no_rows is None else frame_of(rows, model.columns, self._no_rows)

    def save(self, path: Path) -> None:
        """Writes the circuit for `plait.load`, the command and C++."""
        check_is_fitted(self)
        self.circuit_.save(path)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    @staticmethod
    def _rows(x: ArrayLike, columns: _core.Columns, dtype: DTypeLike) -> ArrayLike:
        rows = rows_of(x, columns, dtype)[0]
        return rows if rows.ndim == 2 else np.ascontiguousarray(on_host(rows))

    def _queried(self, X: ArrayLike) -> ArrayLike:
        check_is_fitted(self)
        x = checked(X)
        if not is_frame(x) and x.ndim == 2 and x.shape[1] != self.n_features_in_:
            raise _core.Error(
                f"X has {x.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input"
            )
        return x


class Imputer(OneToOneFeatureMixin, TransformerMixin, DensityEstimator):
    """A `DensityEstimator` for a `Pipeline`: `transform` is `impute`."""

    def transform(self, X: ArrayLike) -> ArrayLike:
        """X with each missing value replaced by its mean, or its likeliest text."""
        return self.impute(X)
