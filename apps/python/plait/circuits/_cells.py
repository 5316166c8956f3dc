"""One column of a frame as numbers, and numbers as its cells again."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from plait import _core
from plait._arrays import Array

DAY, MOMENT = "%Y-%m-%d", "%Y-%m-%d %H:%M:%S"


@dataclass
class Column:
    """One of `_core.Columns`."""

    kind: str = "open"
    categories: list[str] = field(default_factory=list)
    spelling: str = ""


def is_categorical(series: Any) -> bool:
    return str(series.dtype) == "category"


def plain(series: Any) -> Any:
    """With the dtype of its values, if they are categories or objects."""
    import pandas

    if series.dtype.kind == "c":
        raise _core.Error("Complex data not supported")
    if series.dtype.kind != "O":
        return series
    objects = series.astype(object)
    held = pandas.api.types.infer_dtype(objects.dropna())
    if held in ("date", "datetime", "datetime64"):
        return pandas.to_datetime(objects, utc=True)
    return objects.astype("boolean") if held == "boolean" else objects


def holds_text(series: Any) -> bool:
    return series.dtype.kind == "O" and any(isinstance(value, str) for value in series.unique())


def text_of(value: Any) -> str:
    """A blank makes pandas read the category 2 as 2.0."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def number_in(text: str) -> float | None:
    """None also for a code such as 007."""
    if text.lower() in ("true", "false"):
        return float(text.lower() == "true")
    try:
        number = float(text)
    except ValueError:
        return None
    padded = text.isdigit() and len(text) > 1 and text[0] == "0"
    return None if padded or not np.isfinite(number) else number


def distinct(series: Any) -> tuple[Array, list[str]]:
    """Each cell's position among the texts, or -1."""
    positions, values = series.factorize()
    return positions, [text_of(value) for value in values]


def seconds_in(series: Any) -> Array:
    import pandas

    if series.dtype.kind == "M":
        series = pandas.to_datetime(series, utc=True) - pandas.Timestamp(0, unit="s", tz="UTC")
    return np.asarray(series.dt.total_seconds().to_numpy(np.float64, na_value=np.nan))


def described(series: Any, kind: str) -> Column:
    """What a column of training data is. `kind` is the user's word, or "open"."""
    if kind == "category" or (kind == "open" and is_categorical(series)):
        return Column("category", sorted(set(distinct(series)[1])))
    series = plain(series)
    if series.dtype.kind == "M":
        seconds = np.nan_to_num(seconds_in(series))
        clock = MOMENT + "%f" * bool(np.any(seconds % 1))
        return Column("time", spelling=clock if np.any(seconds % 86400) else DAY)
    if not holds_text(series) or kind in ("count", "real"):
        return Column(kind, spelling="True" * (series.dtype.kind == "b"))
    texts = distinct(series)[1]
    seconds_of, spelling = _core.read_times(texts, "", f"column {series.name!r}")
    if kind == "time" or 2 * np.isfinite(seconds_of).sum() > len(texts):
        return Column("time", spelling=spelling)
    return Column(categories=sorted(set(texts)))


def positions_among(texts: list[str], categories: list[str]) -> list[int]:
    """New texts are appended. A number finds the only category that spells it otherwise."""
    known = {text: i for i, text in enumerate(categories)}
    numbers: dict[float | None, int | None] = {}
    for i, number in enumerate(map(number_in, categories) if set(texts) - set(known) else []):
        numbers[number] = None if number in numbers or number is None else i
    for text in sorted(set(texts) - set(known)):
        like = numbers.get(number_in(text))
        known[text] = len(categories) if like is None else like
        categories.extend([text] * (like is None))
    return [known[text] for text in texts]


def numbers_of(series: Any, column: Column) -> Array:
    """Appends the texts that only this series has to the column's categories."""
    if column.kind == "left-out":
        return np.full(len(series), np.nan)
    if not column.categories:
        series = plain(series)
        if series.dtype.kind in "mM":
            return seconds_in(series)
        if not holds_text(series):
            return np.asarray(series.to_numpy(np.float64, na_value=np.nan))
    positions, texts = distinct(series)
    if column.categories:
        return np.append(positions_among(texts, column.categories), np.nan)[positions]
    operand = f"column {series.name!r}"
    if column.kind == "time":
        values = np.array(_core.read_times(texts, column.spelling, operand)[0])
    else:
        values = np.array([number_in(text.lstrip("0") or "0") for text in texts], np.float64)
    if np.isnan(values).any():
        expected = "a date or a time" if column.kind == "time" else "numbers"
        stray = texts[np.isnan(values).argmax()]
        raise _core.Error(f"{operand} holds the text {stray!r}; expected {expected}")
    return np.append(values, np.nan)[positions]


def category_cells(texts: list[str], like: Any) -> Any:
    import pandas

    if is_categorical(like):
        held = {text_of(value): value for value in like.cat.categories}
        if like.cat.categories.dtype.kind not in "biuf" or set(texts) <= set(held):
            return pandas.Series([held.get(text, text) for text in texts])
    elif like.dtype.kind == "O" and (holds_text(like) or like.isna().all()):
        return pandas.Series(texts, dtype=like.dtype)
    numbers = [number_in(text) for text in texts]
    if None in numbers:
        return pandas.Series(texts, dtype=object)
    return pandas.Series(numbers).astype(object if is_categorical(like) else like.dtype)


def time_cells(seconds: Array, spelling: str, like: Any) -> Any:
    import pandas

    if plain(like).dtype.kind != "M":
        texts = [_core.spell_time(value, spelling) for value in seconds.tolist()]
        return pandas.Series(texts, dtype=like.dtype if like.dtype.kind == "O" else object)
    iso = MOMENT + "%f" * ("%f" in spelling) if "%M" in spelling else DAY
    texts = [_core.spell_time(value, iso) for value in seconds.tolist()]
    times = pandas.Series(pandas.to_datetime(texts, format="ISO8601", utc=True))
    times = times.dt.tz_convert(getattr(like.dtype, "tz", None))
    return times.astype(like.dtype) if like.dtype.kind == "M" else times


def cells_of(values: Array, column: Column, like: Any) -> Any:
    """A series of values that are not missing, in the dtype of `like` if that can hold them."""
    import pandas

    if column.categories:
        return category_cells([column.categories[int(value)] for value in values], like)
    held = plain(like).dtype
    if column.kind == "time" and column.spelling and (held.kind in "MO" or like.isna().all()):
        return time_cells(values, column.spelling, like)
    if held.kind == "m":
        return pandas.Series(pandas.to_timedelta(values.astype(np.float64), "s")).astype(held)
    if held.kind == "b":
        return pandas.Series(values >= 0.5).astype(held)
    if held.kind in "iu":
        limits = np.iinfo(getattr(held, "numpy_dtype", held))
        return pandas.Series(
            np.rint(values.astype(np.float64)).clip(limits.min, limits.max)
        ).astype(held)
    # The shortest digits of a float32: 0.1, and not 0.10000000149.
    wide = values.astype(str).astype(np.float64) if values.dtype == np.float32 else values
    return pandas.Series(wide).astype(held if held.kind == "f" else np.float64)
