"""LCA and its Hebbian update, on the inputs of benchmarks/neuro/inputs.hpp."""

from __future__ import annotations

import itertools
import math
from functools import partial
from typing import Any

import torch
from torch.nn import functional, grad

from torch_peers import Work, normal

ATOMS, CHANNELS, STEPS, TAU = 128, 3, 200, 20


class Coder:
    def __init__(self, samples: int, side: int, patch: int = 8, stride: int = 2) -> None:
        noise = normal(1, samples * side * side * CHANNELS).tolist()
        pixels = itertools.accumulate(noise, lambda last, new: 0.96 * last + 0.28 * new, initial=0)
        images = torch.tensor(list(pixels)[1:]).view(samples, side, side, CHANNELS)
        # Zeros fill the last stride, and the residual stays zero there.
        self.images = functional.pad(images.permute(0, 3, 1, 2), (0, -side % stride) * 2)
        self.side = side
        atoms = functional.normalize(normal(2, ATOMS * patch**2 * CHANNELS).view(ATOMS, -1))
        self.atoms = atoms.view(ATOMS, patch, patch, CHANNELS).permute(0, 3, 1, 2)
        self.grid = {"stride": stride, "padding": (patch - stride) // 2}

    def settle(self) -> tuple[Any, Any]:
        residual = self.images
        potentials = torch.zeros_like(functional.conv2d(residual, self.atoms, **self.grid))
        code = torch.zeros_like(potentials)
        for _ in range(STEPS):
            drive = functional.conv2d(residual, self.atoms, **self.grid).add_(code)
            code = (potentials.lerp_(drive, 1 - math.exp(-1 / TAU)) - 1).relu_()
            residual = self.images - functional.conv_transpose2d(code, self.atoms, **self.grid)
            if residual.shape[2] > self.side:
                residual[:, :, self.side :] = residual[..., self.side :] = 0
        return code, residual


def lca_steps(*sizes: int) -> Work:
    coder = Coder(*sizes)
    return Work(lambda: coder.settle()[0].sign().mean(), "active", tolerance=1e-2)


def dictionary_update() -> Work:
    coder = Coder(1, 128)
    code, residual = coder.settle()

    def update() -> Any:
        sums = grad.conv2d_weight(residual, coder.atoms.shape, code, **coder.grid)
        return functional.normalize(coder.atoms.add(sums, alpha=1e-3).flatten(1))

    return Work(update)


PEERS = {
    "lca_steps/128x128": partial(lca_steps, 1, 128),
    "lca_steps/16_of_32x32": partial(lca_steps, 16, 32),
    "lca_steps/patch_12_stride_4": partial(lca_steps, 1, 256, 12, 4),
    "lca_steps/405x405": partial(lca_steps, 1, 405),
    "dictionary_update/128x128": dictionary_update,
}
