"""Region graphs: how a circuit splits its variables."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from plait import _core
from plait._arrays import ArrayLike
from plait.circuits._inputs import Table


class RegionGraph:
    """The splits of a set of variables into ever smaller ones, for `build`."""

    def __init__(self, graph: _core.RegionGraph, image: _core.ImageShape | None = None) -> None:
        self._graph = graph
        self._image = image

    def __reduce__(self) -> tuple[Any, ...]:
        image = self._image and (self._image.channels, self._image.height, self._image.width)
        return unpickle_graph, (self.variables, self._graph.regions(), image)

    @property
    def variables(self) -> int:
        """The number of columns of the data."""
        return self._graph.variables


def unpickle_graph(variables: int, regions: Any, image: Sequence[int] | None) -> RegionGraph:
    return RegionGraph(_core.RegionGraph.of(variables, regions), image_of(image) if image else None)


def image_of(shape: Sequence[int]) -> _core.ImageShape:
    if len(shape) not in (2, 3):
        raise _core.Error(
            f"shape is {shape}; expected (height, width) or (channels, height, width)"
        )
    return _core.ImageShape(shape[0] if len(shape) == 3 else 1, shape[-2], shape[-1])


def quad_graph(shape: Sequence[int]) -> RegionGraph:
    """For images of (height, width) or (channels, height, width). It merges 2 × 2 cells both ways:
    rows first, and columns first."""
    image = image_of(shape)
    return RegionGraph(_core.RegionGraph.quad_graph(image), image)


def quad_tree(shape: Sequence[int], arity: int = 4) -> RegionGraph:
    """Merges an image's 2 × 2 cells at once, or with an `arity` of 2 rows first."""
    image = image_of(shape)
    return RegionGraph(_core.RegionGraph.quad_tree(image, arity), image)


def poon_domingos(
    shape: Sequence[int], spacings: Sequence[float] = (), depth: int = -1
) -> RegionGraph:
    """Cuts each rectangle of an image at the multiples of the first spacing that falls inside it,
    by default of an eighth of the longer side. A `depth` from 0 limits the cuts."""
    image = image_of(shape)
    return RegionGraph(_core.RegionGraph.poon_domingos(image, spacings, depth), image)


def random_binary_tree(
    variables: int, depth: int = -1, repetitions: int = 1, seed: int = 0
) -> RegionGraph:
    """Halves the variables at random, `depth` times or down to single ones. Several trees may share
    the root."""
    return RegionGraph(_core.RegionGraph.random_binary_tree(variables, depth, repetitions, seed))


def linear_tree(
    variables: int, ordering: Sequence[int] = (), repetitions: int = 1, seed: int = 0
) -> RegionGraph:
    """Splits off one variable at a time. Several repetitions each draw their own ordering."""
    return RegionGraph(_core.RegionGraph.linear_tree(variables, ordering, repetitions, seed))


def fully_factorized(variables: int, repetitions: int = 1) -> RegionGraph:
    """Splits the root into single variables at once."""
    return RegionGraph(_core.RegionGraph.fully_factorized(variables, repetitions))


def chow_liu_tree(data: ArrayLike, bins: int = 16) -> RegionGraph:
    """The tree that keeps the most mutual information between the columns of the data. Values are
    counted in at most `bins` groups."""
    table = Table(data, np.float32)
    inputs = table.inputs("auto", table.rows.shape[1], {})
    return RegionGraph(_core.RegionGraph.chow_liu_tree(table.rows, inputs, bins))
