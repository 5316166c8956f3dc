"""Model files and data files, as the command reads and writes them."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

import plait
from plait import _core
from plait._arrays import Array, Path, asks_double, from_labels
from plait._keywords import taking

if TYPE_CHECKING:
    from plait import _keyword_types as types


def load(path: Path, dtype: DTypeLike | None = None) -> Any:
    """The model in a file: a fitted estimator of `plait.ml`, a `plait.circuits.Circuit`, or a
    `plait.neuro.Model` or `Forecaster`. It computes in the precision that it was made in, or in
    `dtype`. As for saving, the path may name a group of any HDF5 file: "restart.h5:/models/a"."""
    os.stat(path if os.path.exists(path) else os.fspath(path).partition(":/")[0])
    kind = _core.kind_of_file(os.fspath(path))
    if kind in ("", "circuit"):
        return plait.circuits.load(path, dtype)
    if kind in ("neuro-model", "neuro-spm"):
        return plait.neuro.load(path, dtype)
    if kind == "array" or kind.endswith("checkpoint"):
        raise _core.Error(f"{path}: is a file of the kind {kind}; expected a model")
    return plait.ml.load(path, dtype)


@taking("text")
def read(
    path: Path,
    rows: int | None = None,
    dtype: DTypeLike | None = None,
    *,
    drop_columns: Sequence[str | int] = (),
    column_kinds: Mapping[str | int, str] | None = None,
    **options: Unpack[types.Text],
) -> Array:
    """The numbers of any data file that the command reads, such as IDX, pvp, a folder of pictures
    or a video. `rows` keeps the start of the first axis. Missing values are NaN. By default they
    are float32, unless that is too coarse for them. A column of the kind "time" is read as
    seconds."""
    chosen = {
        **options,
        "drop_columns": [str(column) for column in drop_columns],
        "column_kinds": [f"{column}={kind}" for column, kind in (column_kinds or {}).items()],
    }
    return _core.read_array(os.fspath(path), rows, asks_double(dtype), chosen)


def read_labels(path: Path) -> Array:
    """The numbers or texts in a file of labels."""
    return from_labels(_core.read_labels(os.fspath(path)))


def file_bytes(model: _core.MlModel | _core.CircuitModel) -> bytes:
    """A pickle holds the model's file, so it opens in later releases as that does."""
    return np.asarray(model.save(None)).tobytes()


def as_file(content: bytes) -> Array:
    return np.frombuffer(content, np.uint8)
