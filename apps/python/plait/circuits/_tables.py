"""pandas frames as a circuit's rows. A column of text holds positions among its categories."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from plait import _core
from plait._arrays import Array, ArrayLike, reals
from plait.circuits._cells import Column, cells_of, described, is_categorical, numbers_of


def is_frame(x: ArrayLike) -> bool:
    return hasattr(x, "iloc") and hasattr(x, "columns")


def names_of(x: ArrayLike) -> list[str]:
    """Empty for an array, and for a frame whose columns are only numbered."""
    labels = list(x.columns) if is_frame(x) else []
    return [] if labels == list(range(len(labels))) else [str(label) for label in labels]


def each_column(columns: _core.Columns, count: int) -> list[Column]:
    kinds = columns.kinds or ["open"] * count
    categories = columns.categories or [[] for _ in range(count)]
    return list(map(Column, kinds, categories, columns.spellings or [""] * count))


def columns_of(x: ArrayLike, kinds: Mapping[Hashable, str] | None = None) -> _core.Columns:
    """What a model keeps of its training data. `kinds` are by name or position."""
    columns = _core.Columns()
    if not is_frame(x) and not kinds:
        return columns
    columns.count, columns.names = x.shape[1], names_of(x)
    told = ["open"] * columns.count
    for key, kind in (kinds or {}).items():
        if str(key) in columns.names:
            told[columns.names.index(str(key))] = kind
        elif isinstance(key, int) and -len(told) <= key < len(told):
            told[key] = kind
        else:
            raise _core.Error(
                f"column_kinds names {key!r}; X has the columns {columns.names or len(told)}"
            )
    columns.kinds = told
    if not is_frame(x):
        return columns
    each = [described(x.iloc[:, v], kind) for v, kind in enumerate(told)]
    columns.kinds = [column.kind for column in each]
    if any(column.categories for column in each):
        columns.categories = [column.categories for column in each]
    if any(column.spelling for column in each):
        columns.spellings = [column.spelling for column in each]
    return columns


def places_in(frame: Any, model: _core.Columns) -> list[int]:
    """Where the frame has each of a model's columns."""
    names, wanted = names_of(frame), model.names
    if not names or not wanted or names == wanted:
        if model.count not in (0, frame.shape[1]):
            raise _core.Error(f"X has {frame.shape[1]} columns; the model expects {model.count}")
        return list(range(frame.shape[1]))
    for name in wanted:
        if name not in names:
            raise _core.Error(f"X lacks the model's column {name!r}; it has {names}")
        if names.count(name) > 1 or wanted.count(name) > 1:
            raise _core.Error(f"several columns are named {name!r}, so they cannot be matched")
    return [names.index(name) for name in wanted]


def rows_of(
    x: ArrayLike, model: _core.Columns, dtype: DTypeLike
) -> tuple[ArrayLike, _core.Columns]:
    """x in the order of a model's columns, and those columns with the texts that only x has after
    their own."""
    if not is_frame(x):
        return reals(x, dtype), model
    places = places_in(x, model)
    each = each_column(model, len(places))
    rows = np.empty((len(x), len(places)), dtype)
    for v, place in enumerate(places):
        rows[:, v] = numbers_of(x.iloc[:, place], each[v])
    seen = _core.Columns()
    seen.count, seen.names = len(places), model.names
    seen.categories = [column.categories for column in each]
    return rows, seen


def with_cells(series: Any, gaps: Array, cells: Any) -> Any:
    if is_categorical(series):
        series = series.cat.add_categories(
            [c for c in cells.unique() if c not in series.cat.categories]
        )
    elif series.dtype != cells.dtype:
        series = series.astype(object)
    series = series.copy()
    series.iloc[gaps] = cells.to_numpy(object) if series.dtype.kind == "O" else cells.array
    return series


def filled_frame(frame: Any, rows: Array, answers: Array, model: _core.Columns) -> Any:
    """The frame with the answers where they differ from its rows."""
    filled = frame.copy()
    places = places_in(frame, model)
    for v, (place, column) in enumerate(zip(places, each_column(model, len(places)), strict=True)):
        gaps = np.flatnonzero((answers[:, v] != rows[:, v]) & ~np.isnan(answers[:, v]))
        if gaps.size:
            series = frame.iloc[:, place]
            filled.isetitem(
                place, with_cells(series, gaps, cells_of(answers[gaps, v], column, series))
            )
    return filled


def usual_series(column: Column) -> Any:
    """An empty one, of the dtype that suits a model's column."""
    import pandas

    if column.categories:
        return pandas.Series([], dtype=pandas.CategoricalDtype(column.categories))
    if column.spelling:
        return pandas.Series([], dtype="datetime64[us]" if column.kind == "time" else bool)
    return pandas.Series([], dtype=np.int64 if column.kind == "count" else np.float64)


def frame_of(rows: Array, model: _core.Columns, like: Any = None) -> Any:
    """New rows, with the labels and dtypes of the frame `like`."""
    import pandas

    series = []
    for v, column in enumerate(each_column(model, rows.shape[1])):
        usual = usual_series(column) if like is None else like.iloc[:, v]
        cells = pandas.Series(rows[:, v])
        if not np.isnan(rows[:, v]).any():
            cells = cells_of(rows[:, v], column, usual)
            cells = (
                cells.astype(usual.dtype) if is_categorical(usual) and column.categories else cells
            )
        series.append(cells)
    frame = pandas.concat(series, axis=1, ignore_index=True)
    return frame.set_axis((model.names or frame.columns) if like is None else like.columns, axis=1)
