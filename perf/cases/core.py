"""The fused product beside a vendor's BLAS, which shows how much of the ceiling can be had."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from functools import partial

from harness import Bench, Case, Measurement, best_time, in_own_process


def peer_product(rows: int, columns: int, depth: int) -> Measurement:
    torch = importlib.import_module("torch")
    left, right = torch.full((rows, depth), 0.5), torch.full((depth, columns), 0.25)
    out = left @ right
    repeats = 2**35 // (rows * columns * depth)

    def multiply() -> None:
        for _ in range(repeats):
            torch.mm(left, right, out=out)

    return Measurement(best_time(multiply, 1) / repeats)


def cases(bench: Bench) -> Iterator[Case]:
    for rows, columns, depth in [(4096, 128, 192), (1024, 1024, 1024)]:
        yield Case(
            f"Plain product, {rows} × {columns} × {depth}",
            partial(bench.benchmark, "core", f"fused_product/{rows}/{columns}/{depth}"),
            {"MKL through PyTorch": partial(in_own_process, peer_product, rows, columns, depth)},
            flops=2.0 * rows * columns * depth,
        )
