"""The Sparse Prediction Machine on a picture that pans, against SPORCO with frames as channels."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from survey import Call, Draw, Job, coding, module

AS_IT_IS = {"future": 1, "differences": False, "scale": 1, "shrink": 1}


def panning(side: int, margin: int, frames: int) -> Any:
    """[H, W, frames]."""
    still = coding.picture(side, margin + frames)
    return np.stack([np.roll(still, frame, axis=1) for frame in range(frames)], axis=-1)


def as_clips(stacked: Any) -> Any:
    return np.ascontiguousarray(np.moveaxis(stacked, -1, 0))[None, ..., None]


class Scene:
    """A clip, and a machine whose atoms are cut from it."""

    def __init__(self, draw: Draw) -> None:
        side, patch, self.past = draw.size(48, 128), draw.size(5, 10), draw.size(3, 8)
        stacked = panning(side, patch, self.past + 1)
        self.atoms = coding.cut_atoms(draw, stacked, draw.size(8, 48), patch, side)
        self.seen = stacked[..., :-1]
        self.title = f"{len(self.atoms)} atoms of {patch} × {patch}"

    def machine(self) -> Any:
        neuro = module("plait.neuro")
        layer = neuro.Layer(self.atoms, 1, coding.PENALTY, signed=True)
        return neuro.Forecaster([layer], self.past, **AS_IT_IS)

    def sporco(self, steps: int) -> Call:
        """It codes the past, and is spared making the future of that."""
        return partial(coding.admm, self.seen, self.atoms[..., :-1], steps)

    def job(self) -> Job:
        def ours() -> Call:
            forecast = partial(module("plait.neuro").forecast, as_clips(self.seen), self.machine())
            return lambda: forecast().energy

        side = len(self.seen)
        title = f"Forecasting {side} × {side} from {self.past} frames with {self.title}"
        return Job(title, ours, coding.at_efforts(self.sporco, 50), float)


def training(draw: Draw, side: int, count: int, patch: int, past: int) -> Job:
    """The Oracle alone, which is what SPORCO can learn."""
    stacked = panning(side, patch, past + 1)
    layer = {"atoms": count, "patch": patch, "lam": coding.PENALTY, "signed": True}

    def ours() -> Call:
        train = partial(module("plait.neuro").train_forecaster, as_clips(stacked), past=past)
        return lambda: train(muggle_weight=0, **layer, **AS_IT_IS).dictionary

    title = f"Training an SPM of {count} atoms of {patch} × {patch} on {past + 1} frames"
    return coding.learning_job(
        draw, f"{title} of {len(stacked)} × {len(stacked)}", ours, stacked, count, patch
    )


def jobs(draw: Draw) -> Iterator[Job]:
    yield Scene(draw).job()
    yield Scene(draw).job()
    yield training(draw, draw.size(48, 96), draw.size(8, 32), draw.size(5, 8), draw.size(2, 5))
