"""The 28 × 28 quad-graph circuit, with each level's layers folded into batched products."""

from __future__ import annotations

import itertools
from dataclasses import dataclass
from typing import Any

import torch

from torch_peers import Work

SIDE = 28


@dataclass(frozen=True)
class Level:
    """Joins squares of 2 × 2 regions both ways. An odd side leaves pairs and a lone corner."""

    # [2, pairs]: the upper, lower, left and right halves of all squares, then the leftover pairs.
    halves: Any
    squares: int
    corner: list[int]


def quad_levels() -> list[Level]:
    levels = []
    side = SIDE
    places = {cell: i for i, cell in enumerate(itertools.product(range(side), repeat=2))}
    while side > 1:
        groups: dict[tuple[int, ...], list[int]] = {}
        for (row, column), place in sorted(places.items()):
            groups.setdefault((row // 2, column // 2), []).append(place)
        squares, pairs, corner = ([g for g in groups.values() if len(g) == n] for n in (4, 2, 1))
        halves = [[g[i], g[j]] for i, j in ((0, 1), (2, 3), (0, 2), (1, 3)) for g in squares]
        levels.append(Level(torch.tensor(halves + pairs).T, len(squares), sum(corner, [])))
        largest_first = sorted(groups, key=lambda cell: -len(groups[cell]))
        places = {cell: i for i, cell in enumerate(largest_first)}
        side = (side + 1) // 2
    return levels


def scaled(logs: Any) -> tuple[Any, Any]:
    shift = logs.detach().amax(-1, keepdim=True)
    return (logs - shift).exp(), shift


def dense(logs: Any, weights: Any) -> Any:
    values, shift = scaled(logs)
    return (values @ weights).float().log() + shift


class QuadGraph:
    """Values are [folds, batch, units], and weights [..., inputs, outputs]."""

    def __init__(self, layer: str, units: int) -> None:
        self.layer = layer
        self.levels = quad_levels()
        self.variables = torch.arange(SIDE * SIDE)[:, None]
        self.table = torch.randn(SIDE * SIDE, 256, units)
        self.logits = []
        for level in self.levels:
            outputs = 1 if level is self.levels[-1] else units
            for folds, width in ((level.halves.shape[1], units), (2 * level.squares, outputs)):
                shape = (folds, units**2, width) if layer == "tucker" else (2, folds, units, units)
                self.logits.append(torch.randn(shape))
            if layer == "cp" and outputs == 1:
                self.logits.append(torch.randn(2, units, 1))
            self.logits.append(torch.randn(level.squares, 2, outputs))

    def flops(self, batch: int) -> float:
        return 2.0 * batch * sum(int(logits.numel()) for logits in self.logits)

    def activate(self) -> tuple[Any, list[Any]]:
        return self.table.log_softmax(1), [logits.softmax(-2) for logits in self.logits]

    def join(self, children: Any, weights: Any) -> Any:
        if self.layer == "cp":
            return dense(children, weights).sum(0)
        (left, right), shift = scaled(children)
        outer = left.to(weights.dtype)[..., None] * right.to(weights.dtype)[..., None, :]
        return (outer.flatten(-2) @ weights).float().log() + shift.sum(0)

    def evaluate(self, pixels: Any, table: Any, all_weights: list[Any]) -> Any:
        weights = iter(all_weights)
        x = table[self.variables, pixels]
        for level in self.levels:
            halves = self.join(x[level.halves], next(weights))
            facing = halves[: 4 * level.squares].unflatten(0, (2, 2, -1)).transpose(0, 1)
            ways = self.join(facing.flatten(1, 2), next(weights))
            if self.layer == "cp" and level is self.levels[-1]:
                ways = dense(ways, next(weights))
            shares = next(weights).log().transpose(0, 1)[:, :, None]
            mixed = torch.logaddexp(*(ways.unflatten(0, (2, -1)) + shares))
            corner = [x[place, None] for place in level.corner]
            x = torch.cat([mixed, halves[4 * level.squares :], *corner]) if corner else mixed
        return x[0, :, 0]


def forward(layer: str, batch: int) -> Work:
    """With the parameters activated beforehand, as in a frozen store."""
    circuit = QuadGraph(layer, 64)
    table, weights = circuit.activate()
    if torch.is_autocast_enabled(table.device.type):
        weights = [tensor.bfloat16() for tensor in weights]
    pixels = torch.randint(256, (SIDE * SIDE, batch))
    return Work(lambda: circuit.evaluate(pixels, table, weights), None, circuit.flops(batch), 1e-2)


def adam_step(layer: str, units: int | None, batch: int = 256) -> Work:
    circuit = QuadGraph(layer, units or 64)
    parameters = [tensor.requires_grad_() for tensor in (circuit.table, *circuit.logits)]
    optimizer = torch.optim.Adam(parameters, lr=0.01, fused=True)
    pixels = torch.randint(256, (SIDE * SIDE, batch))

    def step() -> None:
        optimizer.zero_grad()
        (-circuit.evaluate(pixels, *circuit.activate()).mean()).backward()
        optimizer.step()

    return Work(step, None, 3 * circuit.flops(batch), 1e-2)


PEERS = {
    r"forward/(tucker|cp)_(\d+)\w*": forward,
    r"train_step/(tucker|cp)(?:_(\d+))?_adam\w*": adam_step,
}
