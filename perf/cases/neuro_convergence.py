"""Sparse coding to within 0.1% of the least energy, against SPORCO's ADMM and PyTorch's FISTA.

Each side runs the fewest steps that suffice, which untimed runs find. SPORCO wraps atoms around the
image where Plait cuts them off, so the two least energies differ a little.
"""

from __future__ import annotations

import functools
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from harness import Bench, Case, Measurement, in_own_process
from numpy.typing import NDArray

from cases import neuro

GAP = 1e-3
BORDER_EFFECT = 1.5e-2
MOST_STEPS = 5000
TO_THE_END = ["--tol", 1e-7, "--steps", MOST_STEPS]


@dataclass(frozen=True)
class Problem:
    """Square pieces of SPORCO's kodim23, high-passed, and one of its dictionaries, at stride 1."""

    side: int = 128
    images: int = 1
    patch: int = 12
    dictionary: str = "G:12x12x36"
    penalty: float = 0.05

    def photographs(self) -> NDArray[np.float32]:
        from sporco import signal, util

        grey = self.dictionary.startswith("G")
        across = math.isqrt(self.images)
        size = across * self.side
        crop = np.s_[288 - size // 2 : 288 + size // 2, 188 - size // 2 : 188 + size // 2]
        whole = util.ExampleImages().image("kodim23.png", scaled=True, gray=grey, idxexp=crop)
        detail = signal.tikhonov_filter(whole, 10, 16)[1]
        pieces = detail.reshape(across, self.side, across, self.side, -1).swapaxes(1, 2)
        return np.asarray(pieces.reshape(self.images, self.side, self.side, -1), np.float32)

    def atoms(self) -> NDArray[np.float32]:
        """Resampled, where SPORCO has none of this size."""
        from skimage import transform
        from sporco import util

        stored = np.moveaxis(util.convdicts()[self.dictionary], -1, 0)
        atoms = stored.reshape(*stored.shape[:3], -1)
        if atoms.shape[1] != self.patch:
            atoms = transform.resize(atoms, (len(atoms), self.patch, self.patch, atoms.shape[3]))
            atoms /= np.sqrt((atoms**2).sum((1, 2, 3), keepdims=True))
        return np.ascontiguousarray(atoms, np.float32)

    def files(self, bench: Bench) -> tuple[Path, Path]:
        kind, size = self.dictionary.split(":")
        return (
            bench.array_file(f"kodim23-{kind}-{self.images}x{self.side}.npy", self.photographs),
            bench.array_file(f"sporco-{kind}-{size}-{self.patch}.npy", self.atoms),
        )

    def flags(self, bench: Bench, data: Path | None = None) -> list[object]:
        images, atoms = self.files(bench)
        layer = ["--dictionary", atoms, "--stride", 1, "--signed", "--lambda", self.penalty]
        return ["neuro", "encode", "--data", data or images, *layer]

    def least_periodic_energy(self, bench: Bench) -> float:
        """An upper bound: that of the middle of Plait's code for the images repeated around."""
        images, atoms = (np.load(path).astype(np.float64) for path in self.files(bench))
        margin, side = 5 * self.patch, self.side
        repeated, codes = bench.file("kodim23-repeated.npy"), bench.file("kodim23-codes.npy")
        np.save(repeated, np.pad(images, [(0, 0), (margin,) * 2, (margin,) * 2, (0, 0)], "wrap"))
        bench.plait(*self.flags(bench, repeated), *TO_THE_END, "--output", codes)
        code = np.load(codes)[:, margin:-margin, margin:-margin].astype(np.float64)
        spectra = (np.fft.rfft2(array, (side, side), (1, 2)) for array in (code, atoms))
        coded = np.fft.irfft2(np.einsum("nyxk,kyxc->nyxc", *spectra), (side, side), (1, 2))
        residual = images - np.roll(coded, -((self.patch - 1) // 2), (1, 2))
        return float((residual**2).sum() / 2 + self.penalty * np.abs(code).sum())


def sporco_admm(
    files: tuple[Path, Path], penalty: float, steps: int, target: float | None = None
) -> Measurement:
    """The energy after `steps`; with a target, the steps that reach it."""
    from sporco.admm.cbpdn import ConvBPDN

    images, atoms = (np.moveaxis(np.load(path), 0, -1) for path in files)
    if images.shape[2] == 1:
        images, atoms = images[:, :, 0], atoms[:, :, 0]

    def solved(steps: int, **more: object) -> ConvBPDN:
        # The energy is that of the sparse code, which is what the solver returns.
        options = {"MaxMainIter": steps, "RelStopTol": 0, "AuxVarObj": True, "HighMemSolve": True}
        solver = ConvBPDN(atoms, images, penalty, ConvBPDN.Options(options | more), dimK=1)
        solver.solve()
        return solver

    if target is not None:
        solver = solved(steps, Callback=lambda solver: solver.itstat[-1].ObjFun <= target)
        if solver.itstat[-1].ObjFun > target:
            raise RuntimeError(f"SPORCO ends at {solver.itstat[-1].ObjFun}, above {target}")
        return Measurement(0, len(solver.itstat))
    solved(1)  # Plans the transforms.
    start = time.perf_counter()
    solver = solved(steps, FastSolve=True)
    seconds = time.perf_counter() - start
    return Measurement(seconds, float(solver.eval_objfn()[0]))


def torch_fista(
    files: tuple[Path, Path], stride: int, steps: int, target: float | None = None
) -> Measurement:
    """As `sporco_admm`, for non-negative codes. The dictionary's norm is found off the clock."""
    import torch
    from torch.nn import functional

    x, atoms = (torch.from_numpy(np.load(path)).permute(0, 3, 1, 2) for path in files)
    geometry = (atoms, None, stride, (atoms.shape[2] - stride) // 2)

    def energy(a: torch.Tensor) -> float:
        residual = x - functional.conv_transpose2d(a, *geometry)
        return float(residual.double().square().sum() / 2 + neuro.LAMBDA * a.double().sum())

    with torch.inference_mode():
        probe = torch.randn(x.shape, generator=torch.Generator().manual_seed(0))
        for _ in range(30):
            drive = functional.conv2d(probe / probe.norm(), *geometry)
            probe = functional.conv_transpose2d(drive, *geometry)
        size = 1 / float(probe.norm())

        start = time.perf_counter()
        a = ahead = torch.zeros_like(functional.conv2d(x, *geometry))
        t = 1.0
        for step in range(1, steps + 1):
            residual = (x - functional.conv_transpose2d(ahead, *geometry)).mul_(size)
            new = functional.conv2d(residual, *geometry).add_(ahead)
            new.sub_(size * neuro.LAMBDA).clamp_(min=0)
            before, t = t, (1 + math.sqrt(1 + 4 * t * t)) / 2
            a, ahead = new, a.lerp_(new, 1 + (before - 1) / t)
            if target is not None and energy(a) <= target:
                return Measurement(0, step)
        if target is not None:
            raise RuntimeError(f"PyTorch ends at {energy(a)}, above {target}")
        return Measurement(time.perf_counter() - start, energy(a))


class Encoder:
    """One `plait neuro encode` command, with the default solver."""

    def __init__(self, bench: Bench, flags: Callable[[], list[object]]) -> None:
        self.bench, self.flags = bench, flags

    def run(self, steps: int) -> Measurement:
        return self.bench.measure(*self.flags(), "--steps", steps, result="energy")

    @functools.cached_property
    def target(self) -> float:
        return float(self.bench.plait(*self.flags(), *TO_THE_END)["energy"]) * (1 + GAP)

    @functools.cached_property
    def enough_steps(self) -> int:
        """To within a twentieth."""
        low, high = 0, 64
        while (self.run(high).result or 0) > self.target:
            low, high = high, 2 * high
        while high - low > max(1, high // 20):
            middle = (low + high) // 2
            reached = (self.run(middle).result or 0) <= self.target
            low, high = (low, middle) if reached else (middle, high)
        return high

    def __call__(self) -> Measurement:
        return self.run(self.enough_steps)


def timed_to(
    target: Callable[[], float],
    peer: Callable[..., Measurement],
    arguments: Callable[[], tuple[object, ...]],
) -> Callable[[], Measurement]:
    @functools.cache
    def enough_steps() -> int:
        return int(in_own_process(peer, *arguments(), MOST_STEPS, target()).result or 0)

    return lambda: in_own_process(peer, *arguments(), enough_steps())


def sporco_case(bench: Bench, name: str, problem: Problem, ratio: float | None = None) -> Case:
    sporco = timed_to(
        lambda: problem.least_periodic_energy(bench) * (1 + GAP),
        sporco_admm,
        lambda: (problem.files(bench), problem.penalty),
    )
    plait = Encoder(bench, lambda: problem.flags(bench))
    return Case(f"Least energy, {name}", plait, {"SPORCO": sporco}, ratio, tolerance=BORDER_EFFECT)


def fista_case(bench: Bench, problem: neuro.Problem) -> Case:
    plait = Encoder(bench, lambda: neuro.encode_flags(bench, problem))
    torch = timed_to(
        lambda: plait.target, torch_fista, lambda: (problem.files(bench), problem.stride)
    )
    name = "Least energy, the LCA step's problem"
    return Case(name, plait, {"PyTorch FISTA": torch}, tolerance=GAP)


def cases(bench: Bench) -> Iterator[Case]:
    yield sporco_case(bench, "kodim23, 256×256", Problem(256), 8)
    yield fista_case(bench, neuro.Problem(128))
    sweep = {f"patch {patch}": Problem(patch=patch) for patch in (5, 7, 9, 12, 16)} | {
        "128 atoms of 8×8": Problem(patch=8, dictionary="G:8x8x128"),
        "216 atoms": Problem(64, dictionary="G:12x12x216"),
        "colour": Problem(patch=8, dictionary="RGB:8x8x3x64"),
        "λ = 0.01": Problem(penalty=0.01),
        "λ = 0.2": Problem(penalty=0.2),
        "4 images of 64×64": Problem(64, images=4),
    }
    for name, problem in sweep.items():
        yield sporco_case(bench, f"sweep: {name}", problem)
