"""Sparse coding and dictionary learning, against SPORCO, which is tried at several efforts."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from survey import Call, Draw, Job, module

PENALTY = 0.05
AS_IT_IS = {"signed": True, "local_mean": 0, "scale": 1}


def picture(side: int, margin: int) -> Any:
    """High-passed, and among zeros, so that it does not matter whether atoms wrap around."""
    whole = module("sporco.util").ExampleImages().image("kodim23.png", scaled=True, gray=True)
    detail = module("sporco.signal").tikhonov_filter(
        whole[200 : 200 + side, 100 : 100 + side], 10, 16
    )[1]
    return np.pad(detail, margin).astype(np.float32)


def admm(image: Any, atoms: Any, steps: int) -> Any:
    solver = module("sporco.admm.cbpdn").ConvBPDN
    options = solver.Options(
        {"MaxMainIter": steps, "RelStopTol": 0, "AuxVarObj": True, "FastSolve": True}
    )
    coder = solver(np.moveaxis(atoms, 0, -1), image, PENALTY, options)
    coder.solve()
    return coder.eval_objfn()[0]


def problem(draw: Draw, side: int, count: int, patch: int) -> tuple[Any, Any]:
    """A picture, and unit atoms that are cut from it."""
    image = picture(side, patch)
    corners = draw.random.integers(patch, side, (count, 2))
    atoms = np.array([image[i : i + patch, j : j + patch] for i, j in corners])
    return image, atoms / np.linalg.norm(atoms, axis=(1, 2), keepdims=True)


def coding(draw: Draw, side: int, count: int, patch: int) -> Job:
    image, atoms = problem(draw, side, count, patch)

    def ours() -> Call:
        encode = module("plait.neuro").encode
        return lambda: (
            encode(image[None, ..., None], atoms[..., None], 1, PENALTY, **AS_IT_IS).energy
        )

    peers = {
        f"SPORCO, {steps} steps": partial(partial, admm, image, atoms, steps)
        for steps in (50, 100, 200, 400)
    }
    return Job(
        f"Coding {len(image)} × {len(image)} with {count} atoms of {patch} × {patch}",
        ours,
        peers,
        float,
    )


def learning(draw: Draw, side: int, count: int, patch: int) -> Job:
    image, start = (
        picture(side, patch),
        draw.random.standard_normal((patch, patch, count)).astype(np.float32),
    )

    def ours() -> Call:
        learn = partial(
            module("plait.neuro").learn, image[None, ..., None], count, patch, 1, PENALTY
        )
        return lambda: learn(**AS_IT_IS).layers[0].dictionary[..., 0]

    def theirs(steps: int) -> Any:
        learner = module("sporco.dictlrn.cbpdndl").ConvBPDNDictLearn
        options = learner.Options(
            {"MaxMainIter": steps, "CBPDN": {"rho": 50 * PENALTY + 0.5}}, dmethod="pgm"
        )
        return np.moveaxis(
            learner(start, image, PENALTY, options, dmethod="pgm", dimK=0).solve().squeeze(), -1, 0
        )

    peers = {
        f"SPORCO, {steps} steps": partial(partial, theirs, steps)
        for steps in (25, 50, 100, 200, 400)
    }
    title = f"Learning {count} atoms of {patch} × {patch} on {len(image)} × {len(image)}"
    return Job(title, ours, peers, lambda atoms: admm(image, atoms, 200))


def jobs(draw: Draw) -> Iterator[Job]:
    yield coding(draw, draw.size(64, 160), draw.size(16, 64), draw.size(5, 12))
    yield coding(draw, draw.size(80, 128), draw.size(4, 12), draw.size(24, 48))
    yield learning(draw, draw.size(64, 128), draw.size(8, 32), draw.size(6, 12))
