"""Circuits from circuits.

An operator on one circuit shares its parameters, so training either changes both. An operator on
several takes a copy of theirs. Variables keep their columns.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from plait import _core
from plait.circuits._circuit import Circuit, Variable


def integrate(circuit: Circuit, variables: Iterable[Variable] | None = None) -> Circuit:
    """Sums or integrates these variables out, by default all."""
    positions = None if variables is None else circuit._positions(variables)
    return sharing(circuit, circuit._model.structure.integrate(positions))


def evidence(circuit: Circuit, values: Mapping[Variable, float | str]) -> Circuit:
    """Fixes variables at values, without renormalising."""
    categories = circuit._model.columns.categories
    fixed = {}
    for v, value in zip(circuit._positions(values), values.values(), strict=True):
        if isinstance(value, str) and not (categories and value in categories[v]):
            raise _core.Error(f"variable {v} has no category {value!r}")
        fixed[v] = categories[v].index(value) if isinstance(value, str) else value
    return sharing(circuit, circuit._model.structure.evidence(fixed))


def square(circuit: Circuit) -> Circuit:
    """|c|², which is never negative whatever the signs or phases of the weights."""
    return sharing(circuit, circuit._model.structure.square())


def conjugate(circuit: Circuit) -> Circuit:
    """The complex conjugate."""
    return sharing(circuit, circuit._model.structure.conjugate())


def differentiate(circuit: Circuit, order: int = 1) -> Circuit:
    """For each output of a circuit with polynomial inputs: its derivative in each variable, and
    then the output itself."""
    return sharing(circuit, circuit._model.structure.differentiate(order))


def multiply(first: Circuit, second: Circuit) -> Circuit:
    """The product of two circuits that split their variables in the same way."""
    product = first._model.structure.multiply(second._model.structure)
    return Circuit(_core.CircuitModel.copying([first._model, second._model], product))


def concatenate(circuits: Sequence[Circuit]) -> Circuit:
    """One circuit with the outputs of all, in order."""
    models = [circuit._model for circuit in circuits]
    joined = _core.Structure.concatenate([model.structure for model in models])
    return Circuit(_core.CircuitModel.copying(models, joined))


def sharing(operand: Circuit, result: _core.Structure) -> Circuit:
    return Circuit(operand._model.sharing(result))
