"""The work of perf/benchmarks in plain PyTorch, which is all that a bare GPU node has. A peer takes
the numbers in a benchmark's name, and makes its inputs on PyTorch's default device."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch

WORD = 0xFFFFFFFF


@dataclass(frozen=True)
class Work:
    run: Callable[[], Any]
    # The benchmark's counter that `run` must return, for a peer with the same inputs.
    counter: str | None = None
    # For one with the same shapes only: its arithmetic, which the benchmark's `flops` must match.
    flops: float | None = None
    tolerance: float = 1e-3


def uniform_pairs(seed: int, count: int) -> tuple[Any, Any]:
    """The two floats that `plait::Random{seed}` draws for each of its first `count` elements."""
    a = torch.arange(count)
    b = c = d = torch.zeros_like(a)
    key = [seed, 0]
    for _ in range(10):
        first, second = a * 0xD2511F53, c * 0xCD9E8D57
        a, c = (second >> 32 ^ b ^ key[0]) & WORD, (first >> 32 ^ d ^ key[1]) & WORD
        b, d = second & WORD, first & WORD
        key = [key[0] + 0x9E3779B9, key[1] + 0xBB67AE85]
    return ((a >> 9) + 0.5) / 2**23, ((c >> 9) + 0.5) / 2**23


def normal(seed: int, count: int) -> Any:
    radius, angle = uniform_pairs(seed, count)
    return (-2 * radius.log()).sqrt() * ((angle - 0.5) * math.pi).sin()
