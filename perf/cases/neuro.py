"""Convolutional sparse coding against the same LCA in PyTorch."""

from __future__ import annotations

import json
import math
import os
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from harness import Bench, Case, Measurement, in_own_process
from numpy.typing import NDArray

ATOMS = 128
LAMBDA = 1.0
TAU = 20.0
STEPS = 200
# Learning: updates of one image each, after this many LCA steps.
UPDATES = 5
LEARNING_STEPS = 50
LEARNING_RATE = 0.05


@dataclass(frozen=True)
class Problem:
    """Square pieces of a photograph, and random unit atoms."""

    side: int
    images: int = 1
    patch: int = 8
    stride: int = 2

    @property
    def flops_per_step(self) -> float:
        return 2.0 * self.images * (self.side // self.stride) ** 2 * self.patch**2 * 3 * ATOMS

    def photographs(self) -> NDArray[np.float32]:
        from skimage import data, transform

        across = math.isqrt(self.images)
        whole = transform.resize(data.astronaut(), (across * self.side,) * 2)
        pieces = whole.reshape(across, self.side, across, self.side, 3).swapaxes(1, 2)
        standardised = (pieces - whole.mean()) / whole.std()
        return np.asarray(standardised.reshape(-1, self.side, self.side, 3), np.float32)

    def atoms(self) -> NDArray[np.float32]:
        atoms = np.random.default_rng(0).standard_normal((ATOMS, self.patch, self.patch, 3))
        return np.asarray(atoms / np.sqrt((atoms**2).sum((1, 2, 3), keepdims=True)), np.float32)

    def files(self, bench: Bench) -> tuple[Path, Path]:
        return (
            bench.array_file(f"neuro-{self.images}x{self.side}.npy", self.photographs),
            bench.array_file(f"neuro-atoms-{self.patch}.npy", self.atoms),
        )


def torch_lca(
    files: tuple[Path, Path], stride: int, steps: int, updates: int, bf16: bool = False
) -> Measurement:
    """The energy after `steps`; with `updates`, that of the last of as many rounds of learning."""
    import torch
    from torch.nn import functional, grad

    x, atoms = (torch.from_numpy(np.load(path)).permute(0, 3, 1, 2) for path in files)
    if bf16:
        x, atoms = x.bfloat16(), atoms.bfloat16()
    padding = (atoms.shape[2] - stride) // 2
    gain = 1 - math.exp(-1 / TAU)

    def settle(atoms: torch.Tensor, steps: int) -> tuple[torch.Tensor, torch.Tensor]:
        u = torch.zeros_like(functional.conv2d(x, atoms, None, stride, padding))
        a, residual = torch.zeros_like(u), x
        for _ in range(steps):
            u.lerp_(functional.conv2d(residual, atoms, None, stride, padding).add_(a), gain)
            torch.sub(u, LAMBDA, out=a).clamp_(min=0)
            residual = x - functional.conv_transpose2d(a, atoms, None, stride, padding)
        return a, residual

    def learn(atoms: torch.Tensor, a: torch.Tensor, residual: torch.Tensor) -> torch.Tensor:
        def correlate(image: torch.Tensor, code: torch.Tensor) -> torch.Tensor:
            return grad.conv2d_weight(image, atoms.shape, code, stride, padding)

        counts = correlate(torch.ones_like(x), a.sign()).clamp_(min=1)
        atoms = atoms + LEARNING_RATE * correlate(residual, a) / counts
        atoms /= atoms.square().sum((1, 2, 3), keepdim=True).sqrt()
        return atoms.contiguous(memory_format=torch.channels_last)

    with torch.inference_mode():
        warm = settle(atoms, 3)
        if updates:
            learn(atoms, *warm)
        start = time.perf_counter()
        for _ in range(max(updates, 1)):
            a, residual = settle(atoms, steps)
            if updates:
                atoms = learn(atoms, a, residual)
        seconds = time.perf_counter() - start
        energy = residual.double().square().sum() / 2 + LAMBDA * a.double().sum()
    return Measurement(seconds, float(energy))


def layer_flags(bench: Bench, problem: Problem) -> list[object]:
    return ["--data", problem.files(bench)[0], "--stride", problem.stride, "--lambda", LAMBDA]


def encode_flags(bench: Bench, problem: Problem) -> list[object]:
    dictionary = problem.files(bench)[1]
    return ["neuro", "encode", *layer_flags(bench, problem), "--dictionary", dictionary]


def lca_flags(steps: int) -> list[object]:
    return ["--solver", "lca", "--tau", TAU, "--steps", steps]


def per_step(measurement: Measurement, steps: int) -> Measurement:
    return replace(measurement, seconds=measurement.seconds / steps)


def step_case(
    bench: Bench, name: str, problem: Problem, ratio: float | None = None, bf16: bool = False
) -> Case:
    def plait() -> Measurement:
        flags = encode_flags(bench, problem) + lca_flags(STEPS)
        return per_step(bench.measure(*flags, result="energy"), STEPS)

    def torch(rounded: bool = False) -> Measurement:
        files = problem.files(bench)
        return per_step(in_own_process(torch_lca, files, problem.stride, STEPS, 0, rounded), STEPS)

    peers: dict[str, Callable[[], Measurement]] = {"PyTorch": torch}
    if bf16:
        peers["PyTorch in bf16"] = lambda: torch(True)
    tolerance = 2e-2 if bf16 else 1e-4
    return Case(name, plait, peers, ratio, flops=problem.flops_per_step, tolerance=tolerance)


def learning_case(bench: Bench, problem: Problem) -> Case:
    def plait() -> Measurement:
        flags = [
            *["neuro", "learn", *layer_flags(bench, problem), *lca_flags(LEARNING_STEPS)],
            *["--init", problem.files(bench)[1], "--crop", 0, "--batch", 1, "--updates", UPDATES],
            *["--update-scale", "count", "--learning-rate", LEARNING_RATE, "--renew-after", 0],
            *["--learning-momentum", 0, "--rate-half-life", 0],
            *["--output", bench.file("neuro-learned.npy")],
        ]
        return per_step(bench.measure(*flags, result="energy"), UPDATES)

    def torch() -> Measurement:
        run = in_own_process(
            torch_lca, problem.files(bench), problem.stride, LEARNING_STEPS, UPDATES
        )
        return replace(per_step(run, UPDATES), result=(run.result or 0) / problem.side**2)

    name = f"Learning step ({LEARNING_STEPS} LCA steps and an update)"
    return Case(name, plait, {"PyTorch": torch}, 4, flops=LEARNING_STEPS * problem.flops_per_step)


def ranks_case(bench: Bench, problem: Problem, steps: int = 100) -> Case:
    """A ratio of 1.7 is a parallel efficiency of 85%."""

    def on_ranks(ranks: int) -> Measurement:
        flags = [*encode_flags(bench, problem), *lca_flags(steps), "--json"]
        words = ["mpirun", "-n", ranks, bench.build / "bin" / "plait", *flags]
        as_root = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
        environment = {**os.environ, **as_root, "OMP_NUM_THREADS": "1"}
        report = json.loads(subprocess.check_output(list(map(str, words)), env=environment))
        return Measurement(report["seconds"] / steps, report["energy"])

    name = f"LCA step on two single-thread ranks, {problem.side}×{problem.side}"
    return Case(name, lambda: on_ranks(2), {"one rank": lambda: on_ranks(1)}, 1.7)


def cases(bench: Bench) -> Iterator[Case]:
    photograph = Problem(128)
    yield step_case(bench, "LCA step, 128×128", photograph, 4)
    yield step_case(bench, "LCA step, 128×128, with a bf16 peer", photograph, 4, bf16=True)
    yield step_case(bench, "LCA step, 16 images of 32×32", Problem(32, images=16))
    yield step_case(bench, "LCA step, 12×12 at stride 4", Problem(256, patch=12, stride=4))
    yield learning_case(bench, photograph)
    yield ranks_case(bench, Problem(512))
