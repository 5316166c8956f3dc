"""Sparse coding and dictionary learning, against SPORCO, which is tried at several efforts."""

from __future__ import annotations

from collections.abc import Callable, Iterator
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
    coder = solver(np.moveaxis(atoms, 0, -1), image, PENALTY, options, dimK=0)
    coder.solve()
    return coder.eval_objfn()[0]


def at_efforts(prepare: Callable[[int], Call], least: int) -> dict[str, Callable[[], Call]]:
    efforts = (steps for steps in (25, 50, 100, 200, 400) if steps >= least)
    return {f"SPORCO, {steps} steps": partial(prepare, steps) for steps in efforts}


def cut_atoms(draw: Draw, image: Any, count: int, patch: int, side: int) -> Any:
    """Of unit length, from within the margin."""
    margin = (len(image) - side) // 2
    corners = draw.random.integers(margin, margin + side - patch, (count, 2))
    atoms = [image[i : i + patch, j : j + patch] for i, j in corners]
    return np.array([atom / np.linalg.norm(atom) for atom in atoms])


def problem(draw: Draw, side: int, count: int, patch: int) -> tuple[Any, Any]:
    image = picture(side, patch)
    return image, cut_atoms(draw, image, count, patch, side)


def coding(draw: Draw, side: int, count: int, patch: int) -> Job:
    image, atoms = problem(draw, side, count, patch)

    def ours() -> Call:
        encode = module("plait.neuro").encode
        return lambda: (
            encode(image[None, ..., None], atoms[..., None], 1, PENALTY, **AS_IT_IS).energy
        )

    title = f"Coding {len(image)} × {len(image)} with {count} atoms of {patch} × {patch}"
    return Job(title, ours, at_efforts(partial(partial, admm, image, atoms), 50), float)


def learning_job(
    draw: Draw, title: str, ours: Callable[[], Call], image: Any, count: int, patch: int
) -> Job:
    """The image may have channels. Atoms are judged by the energy of its code."""
    start = draw.random.standard_normal((patch, patch, *image.shape[2:], count)).astype(np.float32)

    # With several channels, the proximal gradient's default step diverges.
    method = "ism" if image.ndim > 2 else "pgm"

    def theirs(steps: int) -> Any:
        learner = module("sporco.dictlrn.cbpdndl").ConvBPDNDictLearn
        options = learner.Options(
            {"MaxMainIter": steps, "CBPDN": {"rho": 50 * PENALTY + 0.5}}, dmethod=method
        )
        atoms = learner(start, image, PENALTY, options, dmethod=method, dimK=0).solve()
        return np.moveaxis(atoms.squeeze(), -1, 0)

    peers = at_efforts(partial(partial, theirs), 25)
    return Job(title, ours, peers, lambda atoms: admm(image, atoms, 200))


def learning(draw: Draw, side: int, count: int, patch: int) -> Job:
    image = picture(side, patch)

    def ours() -> Call:
        learn = partial(
            module("plait.neuro").learn, image[None, ..., None], count, patch, 1, PENALTY
        )
        return lambda: learn(**AS_IT_IS).layers[0].dictionary[..., 0]

    title = f"Learning {count} atoms of {patch} × {patch} on {len(image)} × {len(image)}"
    return learning_job(draw, title, ours, image, count, patch)


def jobs(draw: Draw) -> Iterator[Job]:
    yield coding(draw, draw.size(64, 160), draw.size(16, 64), draw.size(5, 12))
    yield coding(draw, draw.size(80, 128), draw.size(4, 12), draw.size(24, 48))
    yield learning(draw, draw.size(64, 128), draw.size(8, 32), draw.size(6, 12))
