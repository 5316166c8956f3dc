"""Model files and data files, as the command reads and writes them."""

from __future__ import annotations

import os
import pathlib
import tempfile
from collections.abc import Callable
from typing import Any, TypeVar

from numpy.typing import DTypeLike

import plait
from plait import _core
from plait._arrays import Array, Path, asks_double, from_labels

T = TypeVar("T")


def load(path: Path, dtype: DTypeLike | None = None) -> Any:
    """The model in a file: a fitted estimator of `plait.ml`, a `plait.circuits.Circuit`, or a
    `plait.neuro.Model` or `Forecaster`. It computes in the precision that it was made in, or in
    `dtype`."""
    os.stat(path)
    kind = _core.kind_of_file(os.fspath(path))
    if kind in ("", "circuit"):
        return plait.circuits.load(path, dtype)
    if kind in ("neuro-model", "neuro-spm"):
        return plait.neuro.load(path, dtype)
    if kind == "array" or kind.endswith("checkpoint"):
        raise _core.Error(f"{path}: is a file of the kind {kind}; expected a model")
    return plait.ml.load(path, dtype)


def read(path: Path, rows: int | None = None, dtype: DTypeLike | None = None) -> Array:
    """The numbers of any data file that the command reads, such as IDX, pvp, a folder of pictures
    or a video. `rows` keeps the start of the first axis. Missing values are NaN. By default they
    are float32, unless that is too coarse for them."""
    return _core.read_array(os.fspath(path), rows, asks_double(dtype))


def read_labels(path: Path) -> Array:
    """The numbers or texts in a file of labels."""
    return from_labels(_core.read_labels(os.fspath(path)))


def bytes_of(save: Callable[[str], None]) -> bytes:
    """A pickle holds the model's file, so it opens in later releases as that does."""
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "model.h5")
        save(str(path))
        return path.read_bytes()


def from_bytes(content: bytes, load_file: Callable[[str], T]) -> T:
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "model.h5")
        path.write_bytes(content)
        return load_file(str(path))
