from __future__ import annotations

import math
import os
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import DTypeLike
from scipy.sparse import csr_array, issparse

from plait import _core
from plait._arrays import Array, ArrayLike, Path, on_host
from plait._files import read
from plait._keywords import taking
from plait._ranks import Comm
from plait.neuro._jobs import run_job
from plait.neuro._models import Forecaster, Layer, Model, Sides, changed, load

if TYPE_CHECKING:
    from plait import _keyword_types as types


@dataclass(frozen=True)
class Encoding:
    """The result of `encode`. Sums are over all images."""

    codes: ArrayLike = field(repr=False)
    """[N, site rows, site columns, atoms], or pooled [N, grid rows, grid columns, atoms]. With
    `sparse`, a SciPy `csr_array` with a row for each image."""
    shape: tuple[int, ...]
    """That of the dense codes."""
    energy: float
    squared_error: float
    active_fraction: float
    steps: int
    converged: bool
    seconds: float
    reconstruction: Array = field(default_factory=lambda: np.empty(0), repr=False)
    """In the units of the data; empty unless it was asked for."""


def model_of(given: ArrayLike | Path | Model) -> Model:
    if isinstance(given, str | os.PathLike):
        stored = _core.kind_of_file(os.fspath(given)).startswith("neuro")
        given = load(given) if stored else read(given)
    if isinstance(given, Forecaster):
        raise _core.Error("the model is a Forecaster; expected a Model or a dictionary")
    if isinstance(given, Model):
        return given
    return Model([given if isinstance(given, Layer) else Layer(given)])


def lined_up(data: ArrayLike, model: Model) -> tuple[ArrayLike, Model]:
    """A frame's columns in the order of the model's channels, which get their names if they lack
    them."""
    names = list(getattr(data, "columns", []))
    if not (model.signal and names and all(isinstance(name, str) for name in names)):
        return data, model
    if absent := [name for name in model.channels if name not in names]:
        raise _core.Error(f"the signal lacks the model's channel {absent[0]!r}; it has {names}")
    return data[model.channels or names], replace(model, channels=model.channels or names)


@taking("encode", "sparsity", "preparation")
def encode(
    images: ArrayLike | Path,
    dictionary: ArrayLike | Path | Model,
    stride: Sides | None = None,
    lam: float | ArrayLike = None,
    solver: str = "fista",
    tau: float | None = None,
    steps: int | None = None,
    *,
    mask: ArrayLike | Path = None,
    start: ArrayLike | Path = None,
    reconstruct: bool = False,
    sparse: bool = False,
    dtype: DTypeLike | None = None,
    comm: Comm = None,
    **options: Unpack[types.Encode],
) -> Encoding:
    """Finds the sparse codes of images or signals, as `plait neuro encode` does.

    `dictionary` is an array [atoms, rows, columns, channels], a `Model` or the path of either.
    `stride` and `lam` default to the model's, or to 2 and 1. `solver` is "fista", "lca", "ista" or
    "petavision-ista", and `tau` its time constant in steps. An image stops once ten steps change
    its energy by less than the share `tol` (1e-4); `steps` without `tol` runs exactly so many.

    `lam` may be an array with a λ for each atom, or in the shape of the codes for each unit. With
    `sparse`, the codes come without their zeros.

    `mask` is zero at missing pixels, which `reconstruct` then fills in. `start` is codes to start
    from. It computes in float32, unless both arrays are float64 or the data need that.
    """
    chosen: dict[str, Any] = {**options, "stride": stride, "sparse": sparse}
    chosen["lambdas" if np.ndim(lam) else "lam"] = lam
    images, model = lined_up(images, changed(model_of(dictionary), chosen))
    chosen |= {"solver": solver, "tau": tau, "steps": steps}
    chosen |= {"mask": mask, "start": start, "reconstruct": reconstruct}
    report = run_job(_core.encode, images, model, chosen, dtype, comm)
    if reconstruct and report["reconstruction"].size == np.size(images):
        report["reconstruction"] = report["reconstruction"].reshape(np.shape(images))
    report["shape"] = shape = tuple(report["shape"] if sparse else report["codes"].shape)
    if sparse:
        flat = shape[0], math.prod(shape[1:])
        report["codes"] = csr_array(
            (report["codes"], np.divmod(report.pop("places"), flat[1])), flat
        )
    return Encoding(**report)


@taking("decode", "placing")
def decode(
    codes: ArrayLike | Path,
    model: ArrayLike | Path | Model,
    *,
    shape: tuple[int, ...] | None = None,
    dtype: DTypeLike | None = None,
    comm: Comm = None,
    **options: Unpack[types.Decode],
) -> Array:
    """The images or signals that codes stand for, as `plait neuro decode` gives them.

    The codes may be edited. Sparse ones need the `shape` of their `Encoding`. `model` is as the
    dictionary of `encode`. The result is in the units of the data, but lacks their local mean, of
    which codes hold nothing.
    """
    if shape is not None:
        codes = on_host(codes).reshape(-1, *shape[1:])
    elif issparse(codes):
        raise _core.Error("the codes are sparse; expected the `shape` of their encoding with them")
    chosen: dict[str, Any] = dict(options)
    return run_job(_core.decode, codes, changed(model_of(model), chosen), chosen, dtype, comm)


@taking("layer", "preparation", "learn")
def learn(
    images: ArrayLike | Path,
    atoms: int | None = None,
    patch: Sides | None = None,
    stride: Sides | None = None,
    lam: float | None = None,
    *,
    init: ArrayLike | Path | Model = None,
    layers: list[Layer] | None = None,
    dtype: DTypeLike | None = None,
    comm: Comm = None,
    **options: Unpack[types.Learn],
) -> Model:
    """Learns a dictionary from random crops, as `plait neuro learn` does.

    The defaults are 64 atoms of 12 × 12 at stride 2 with `lam` 1.5, on crops of 32 × 32; with
    `signal=True`, 32 atoms of 32 steps at stride 1 with `lam` 2. A `crop` of 0 takes whole images.
    The data lose their local mean and are scaled to a unit mean square, unless `local_mean` and
    `scale` say otherwise. `init` is a model or dictionary to go on from, as `encode` reads it. For
    several layers, give `layers=[Layer(atoms=..., patch=...), ...]`.
    """
    chosen: dict[str, Any] = {**options, "layers": layers}
    chosen |= {"atoms": atoms, "patch": patch, "stride": stride, "lam": lam}
    start = changed(Model([Layer()]) if init is None else model_of(init), chosen)
    images, start = lined_up(images, start)
    return Model._from_dicts(run_job(_core.learn, images, start, chosen, dtype, comm))
