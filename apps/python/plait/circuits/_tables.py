"""pandas frames as a circuit's rows. A column of text holds positions among its categories."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from plait import _core
from plait._arrays import Array, ArrayLike, reals


def is_frame(x: ArrayLike) -> bool:
    return hasattr(x, "iloc") and hasattr(x, "columns")


def numbers_in(column: Any) -> Array | None:
    """None for a column that holds text."""
    if column.dtype.kind == "c":
        raise _core.Error("Complex data not supported")
    if column.dtype.kind in "mM":
        raise _core.Error(f"column {column.name!r} holds times; expected numbers or text")
    if column.dtype.kind == "O" and any(isinstance(value, str) for value in column.unique()):
        return None
    plain = column.astype(object) if column.dtype.kind == "O" else column
    return np.asarray(plain.to_numpy(np.float64, na_value=np.nan))


def texts_in(column: Any) -> list[str]:
    return sorted({str(value) for value in column.dropna().unique()})


def columns_of(x: ArrayLike) -> _core.Columns:
    """What a model keeps of its training data."""
    columns = _core.Columns()
    if not is_frame(x):
        return columns
    columns.count = x.shape[1]
    if all(isinstance(name, str) for name in x.columns):
        columns.names = list(x.columns)
    texts = [texts_in(column) if numbers_in(column) is None else [] for _, column in x.items()]
    if any(texts):
        columns.categories = texts
    return columns


def rows_of(
    x: ArrayLike, model: _core.Columns, dtype: DTypeLike
) -> tuple[ArrayLike, _core.Columns]:
    """x in the order of a model's columns, and those columns with the texts that only x has after
    their own."""
    if not is_frame(x):
        return reals(x, dtype), model
    if (names := model.names) and list(x.columns) != names and columns_of(x.iloc[:0]).names:
        if absent := [name for name in names if name not in x.columns]:
            raise _core.Error(f"X lacks the model's column {absent[0]!r}; it has {list(x.columns)}")
        x = x[names]
    categories = model.categories or [[] for _ in x.columns]
    if len(categories) != x.shape[1]:
        raise _core.Error(f"X has {x.shape[1]} columns; the model expects {len(categories)}")
    rows = np.empty(x.shape, dtype)
    for v, (name, column) in enumerate(x.items()):
        if categories[v]:
            categories[v] += sorted(set(texts_in(column)) - set(categories[v]))
            positions = {text: i for i, text in enumerate(categories[v])}
            texts = column.astype(object).map(str, na_action="ignore")
            rows[:, v] = texts.map(positions).to_numpy(np.float64, na_value=np.nan)
        elif (numbers := numbers_in(column)) is not None:
            rows[:, v] = numbers
        else:
            raise _core.Error(f"column {name!r} holds text; the model expects numbers")
    seen = _core.Columns()
    seen.count, seen.names, seen.categories = x.shape[1], names, categories
    return rows, seen


def frame_of(rows: Array, columns: _core.Columns, index: Any = None) -> Any:
    import pandas

    frame = pandas.DataFrame(rows, index=index, columns=columns.names or None)
    for v, texts in enumerate(columns.categories):
        if texts:
            positions = np.nan_to_num(rows[:, v], nan=-1).astype(np.int64)
            frame.isetitem(v, pandas.Categorical.from_codes(positions, texts))
    return frame
