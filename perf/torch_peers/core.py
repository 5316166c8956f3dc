"""Products, and chains of patterns."""

from __future__ import annotations

from typing import Any

import torch

from torch_peers import Work


def product(rows: int, columns: int, depth: int) -> Work:
    left, right = torch.full((rows, depth), 0.5), torch.full((depth, columns), 0.25)
    return Work(lambda: left @ right, flops=2.0 * rows * columns * depth)


def tucker_product(layers: int, units: int = 64, batch: int = 128) -> Work:
    weights = torch.full((layers * units, units * units), 0.25)
    left, right = torch.full((2, units, batch), 0.5)
    return Work(
        lambda: weights @ (left[:, None] * right).flatten(0, 1), flops=2.0 * weights.numel() * batch
    )


def chain(end: str, size: int) -> Work:
    x, y = torch.full((size,), 1.5), torch.full((size,), 0.25)

    def run() -> Any:
        gaps = torch.add(1 - y, x, alpha=2)
        return gaps.square_() if end == "store" else gaps.dot(gaps).item()

    return Work(run)


PEERS = {
    r"(?:fused|blas)_product\w*/(\d+)/(\d+)/(\d+)": product,
    r"tucker_product/(\d+)": tucker_product,
    r"chain/(store|reduce)/(\d+)": chain,
}
