from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
from numpy.typing import DTypeLike

from plait import _core
from plait._arrays import Array, ArrayLike, Path, from_labels, to_labels, without_mask
from plait._keywords import taking
from plait._picture import Picture
from plait._ranks import Comm, of_root
from plait.neuro._jobs import run_job
from plait.neuro._models import Forecaster, Layer, changed, load

if TYPE_CHECKING:
    from plait import _keyword_types as types


@dataclass(frozen=True)
class Forecast:
    """The result of `forecast`."""

    frames: Array = field(repr=False)
    """[clips, future frames, H, W, C]."""
    labels: Array | None
    """Of each clip, if the model was trained with labels."""
    energy: float
    active_fraction: float
    steps: int
    converged: bool
    seconds: float
    forecast_error: float | None = None
    """The mean squared error, where the data hold the future."""
    repeat_error: float | None = None
    """That of repeating the last frame."""
    picture: Picture | None = None
    """If it was asked for: a few clips with their forecasts, errors, foreground and background."""


def forecaster_of(given: Forecaster | Path) -> Forecaster:
    model = load(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(model, Forecaster):
        raise _core.Error(f"the model is a {type(model).__name__}; expected a Forecaster")
    return model


@taking("layer", "clip_format", "train_spm")
def train_forecaster(
    clips: ArrayLike | Path,
    labels: ArrayLike = None,
    *,
    init: Forecaster | Path | None = None,
    layers: list[Layer] | None = None,
    dtype: DTypeLike | None = None,
    comm: Comm = None,
    **options: Unpack[types.TrainForecaster],
) -> Forecaster:
    """Trains a Sparse Prediction Machine, as `plait neuro spm train` does.

    `clips` is a sequence of frames [T, H, W] or [T, H, W, C], a video or a folder, whose clips are
    all its runs of consecutive frames; or an array of clips [N, T, H, W, C]. `labels` go with the
    first axis. The defaults are 32 atoms of 6 × 6 at stride 1 with `lam` 2, and one frame forecast
    from seven. Large frames are shrunk until things move by less than a pixel a frame. `init` is a
    model to go on from.
    """
    chosen: dict[str, Any] = {**options, "layers": layers}
    start = changed(Forecaster([Layer()]) if init is None else forecaster_of(init), chosen)
    if labels is not None:
        chosen["labels"] = to_labels(np.asarray(without_mask(labels, "labels")))
    return Forecaster._from_dicts(run_job(_core.train_spm, clips, start, chosen, dtype, comm))


@taking("forecast", "sparsity", "shrink")
def forecast(
    clips: ArrayLike | Path,
    model: Forecaster | Path,
    *,
    picture: bool = False,
    dtype: DTypeLike | None = None,
    comm: Comm = None,
    **options: Unpack[types.Forecast],
) -> Forecast:
    """Forecasts the future of each clip from its past, as `plait neuro spm predict` does.

    `clips` is as in `train_forecaster`. Data too short to hold a future give one forecast from
    their last frames.
    """
    chosen = {**options, "picture": picture}
    machine = changed(forecaster_of(model), chosen)
    if options.get("lam") is not None:
        machine.forecast_lam = None
    report = run_job(_core.forecast, clips, machine, chosen, dtype, comm)
    report["frames"] = report["frames"].reshape(-1, machine.future, *report["frames"].shape[1:])
    labels = of_root(comm, from_labels(report["labels"]))
    report["labels"] = labels if labels.size else None
    report["picture"] = Picture(report["picture"]) if picture else None
    return Forecast(**report)
