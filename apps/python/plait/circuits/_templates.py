"""New circuits, with random parameters."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np
from numpy.typing import DTypeLike

from plait import _core
from plait._arrays import ArrayLike, Path, asks_double, on_host
from plait._keywords import taking
from plait.circuits._circuit import Circuit
from plait.circuits._graphs import RegionGraph
from plait.circuits._inputs import Table

if TYPE_CHECKING:
    from plait import _keyword_types as types

Inputs = str | Sequence[str] | None
Template = Callable[[list[_core.Input], dict[str, Any]], _core.Structure]


def from_template(
    template: Template,
    variables: int,
    inputs: Inputs,
    data: ArrayLike,
    seed: int,
    dtype: DTypeLike | None,
    options: dict[str, Any],
    image: _core.ImageShape | None = None,
) -> Circuit:
    table = Table(data, np.float64 if dtype is None else dtype)
    of_inputs = {name: options.pop(name, None) for name in ("categories", "input_init")}
    if options.get("complex"):
        of_inputs["complex"] = True
        options.setdefault("activation", "none")
    structure = template(table.inputs(inputs, variables, of_inputs), options)
    structure.image = image
    model = _core.CircuitModel.initialized(structure, seed, asks_double(dtype))
    kept, seen = model.columns, table.columns
    kept.count, kept.names, kept.categories = seen.count, seen.names, seen.categories
    return Circuit(model, keeps_dtype=dtype is not None)


@taking("circuit", "input")
def build(
    graph: RegionGraph,
    inputs: Inputs = None,
    *,
    units: int = 64,
    data: ArrayLike = None,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    **options: Unpack[types.Build],
) -> Circuit:
    """A circuit on a region graph, as `plait circuit new` builds it.

    `inputs` is one specification for all variables or one for each: "categorical", "logits",
    "binomial", "embedding" or "polynomial", with a size after a colon as in "categorical:2";
    "gaussian", "count" or "integer"; or "auto". The default is "categorical", with 256 categories.
    With `data=` [rows, variables] it is "auto", and inputs start at the scale of their columns.
    """
    if np.ndim(data) > 2:
        # Any circuit on the graph lines pictures up with its variables.
        data = build(graph, "gaussian", units=1)._rows(data)[0]
    chosen = {**options, "units": units}
    return from_template(
        graph._graph.build, graph.variables, inputs, data, seed, dtype, chosen, graph._image
    )


@taking("circuit", "input")
def hidden_markov_model(
    steps: int,
    inputs: Inputs = None,
    *,
    units: int = 64,
    homogeneous: bool = False,
    data: ArrayLike = None,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    **options: Unpack[types.Build],
) -> Circuit:
    """A chain with `units` hidden states. With `homogeneous`, all steps share their parameters. The
    rest is as in `build`."""

    def template(chosen: list[_core.Input], rest: dict[str, Any]) -> _core.Structure:
        shared = chosen[:1] if homogeneous else chosen
        return _core.Structure.hidden_markov_model(steps, shared, rest, homogeneous)

    return from_template(template, steps, inputs, data, seed, dtype, {**options, "units": units})


@taking("circuit", "input")
def mixture_model(
    variables: int,
    inputs: Inputs = None,
    *,
    units: int = 64,
    data: ArrayLike = None,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    **options: Unpack[types.Build],
) -> Circuit:
    """`units` components, in each of which the variables are independent. The rest is as in
    `build`."""
    template = functools.partial(_core.Structure.mixture_model, variables)
    return from_template(
        template, variables, inputs, data, seed, dtype, {**options, "units": units}
    )


def initialized(structure: _core.Structure, seed: int, dtype: DTypeLike | None) -> Circuit:
    model = _core.CircuitModel.initialized(structure, seed, asks_double(dtype))
    return Circuit(model, keeps_dtype=dtype is not None)


@taking("entries")
def factorized_tensor(
    kind: Literal["cp", "tucker", "tensor-train"],
    shape: Sequence[int],
    rank: int,
    *,
    seed: int = 0,
    dtype: DTypeLike | None = None,
    **options: Unpack[types.Entries],
) -> Circuit:
    """A tensor of this shape, whose entry at the indices x is the circuit's value in the semiring
    "sum-product". Its factors have entries of either sign, unless an `activation` is given."""
    entries = {"activation": "none", **options}
    return initialized(_core.Structure.factorized_tensor(kind, shape, rank, entries), seed, dtype)


def from_sdd(path: Path, variables: int = 0, *, dtype: DTypeLike = np.float64) -> Circuit:
    """The formula in a file of the SDD package, as a circuit over bits that is 1 where it holds and
    else 0. Literal n is column n − 1, and by default the highest is the last of the variables."""
    return initialized(_core.Structure.read_sdd(os.fspath(path), variables), 0, dtype)


class Builder:
    """Builds a circuit over so many variables layer by layer. Each method adds a layer, a vector of
    units, and returns its number. Where weights are not given they are random."""

    def __init__(self, variables: int) -> None:
        self._structure = _core.Structure(variables)

    @taking("input")
    def input(
        self,
        variable: int,
        units: int,
        kind: str = "categorical",
        *,
        complex: bool = False,
        **options: Unpack[types.Input],
    ) -> int:
        """Distributions over one variable. `kind` is as in `build`, without "auto"."""
        return self._structure.add_input(
            variable, units, _core.Input.named([kind], None, {**options, "complex": complex})[0]
        )

    def categorical(self, variable: int, probabilities: ArrayLike) -> int:
        """An input that starts from [units, categories] probabilities."""
        return self._with_values("categorical", [], variable, probabilities, "softmax")

    def hadamard(self, *layers: int) -> int:
        """The product of layers, unit by unit."""
        return self._structure.add_hadamard(layers)

    def kronecker(self, *layers: int) -> int:
        """The products of all combinations of units, with the first layer slowest."""
        return self._structure.add_kronecker(layers)

    @taking("weights")
    def sum(
        self,
        *layers: int,
        units: int = 1,
        weights: ArrayLike = None,
        **options: Unpack[types.Weights],
    ) -> int:
        """Weighted sums of all units of these layers. `weights` is [units, their units]."""
        if weights is None:
            return self._structure.add_sum(layers, units, dict(options))
        return self._with_values("sum", layers, -1, weights, **dict(options))

    @taking("weights")
    def mixing(
        self, *layers: int, weights: ArrayLike = None, **options: Unpack[types.Weights]
    ) -> int:
        """Weighted sums of layers, unit by unit. `weights` is [units, layers]."""
        if weights is None:
            return self._structure.add_mixing(layers, dict(options))
        return self._with_values("mixing", layers, -1, weights, **dict(options))

    def tied(self, layer: int, *layers: int, variable: int | None = None) -> int:
        """A layer like this one and with its very parameters, on other layers or, for an input, on
        another variable."""
        return self._structure.add_tied(layer, layers, variable)

    def finish(self, *outputs: int, seed: int = 0, dtype: DTypeLike | None = None) -> Circuit:
        """The circuit with these layers as its outputs, by default the last."""
        structure = _core.Structure(self._structure)
        for layer in outputs or [structure.layers - 1]:
            structure.add_output(layer)
        return initialized(structure, seed, dtype)

    def _with_values(
        self,
        kind: str,
        layers: Sequence[int],
        variable: int,
        values: ArrayLike,
        activation: Any = "softmax",
    ) -> int:
        matrix = np.atleast_2d(on_host(values))
        flat = matrix.ravel().tolist()
        return self._structure.add_with_values(
            kind, layers, variable, flat, len(matrix), activation
        )
