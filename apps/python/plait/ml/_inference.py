from __future__ import annotations

import operator
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from plait import _core
from plait._arrays import Array, ArrayLike, on_host
from plait._ranks import Comm, failing_together, gathered, handle_of, require_same
from plait.ml._beliefs import FactorGraph


@dataclass(frozen=True)
class Inference:
    """The result of `infer`. For rows of evidence, each array and number has a first axis of rows.
    A row of probability 0 has marginals of NaN, states of -1 and a logarithm of -inf."""

    marginals: Array
    """[variables, most states]. A row sums to 1, and has zeros past its variable's states."""
    states: Array
    """Each variable's likeliest state; after max-product, the likeliest together."""
    exact: bool
    """Else the answers are those of loopy belief propagation."""
    converged: bool
    log_partition: float | Array | None = None
    """ln Z, over the assignments that the evidence allows. None after max-product."""
    log_score: float | Array | None = None
    """After max-product, the logarithm of the product of all factors at `states`."""


def row_of(evidence: Mapping[int, int], variables: int) -> Array:
    row = np.full(variables, np.nan)
    for variable, state in evidence.items():
        if not 0 <= operator.index(variable) < variables:
            raise _core.Error(
                f"the evidence names variable {variable}; expected 0 to {variables - 1}"
            )
        row[variable] = state
    return row


def infer(
    graph: FactorGraph,
    evidence: Mapping[int, int] | ArrayLike | None = None,
    *,
    max_product: bool = False,
    effort: float = 1.0,
    comm: Comm = None,
) -> Inference:
    """Exact marginals and ln Z if an elimination order fits the memory and `effort`, and else, with
    a warning, those of belief propagation.

    `evidence` maps variables to their observed states, or is an array [rows, variables] with NaN
    where unobserved. With `comm` all ranks pass the same, share the rows, and get the whole result.
    """
    variables = len(graph.states)
    with failing_together(comm):
        if evidence is None or isinstance(evidence, Mapping):
            given = row_of(evidence or {}, variables)
        else:
            given = np.ascontiguousarray(on_host(evidence), np.float64)
        if given.ndim not in (1, 2) or given.shape[-1] != variables:
            shape = list(given.shape)
            raise _core.Error(f"the evidence has shape {shape}; expected [rows, {variables}]")
    require_same(comm, "their evidence", given)
    rows = np.atleast_2d(given)
    if comm is not None:
        rows = np.array_split(rows, comm.Get_size())[comm.Get_rank()]
    options = {"max_product": max_product, "effort": effort}
    report = graph._graph.infer(rows, options, handle_of(comm))
    for name in ("marginals", "states", "log_score" if max_product else "log_partition"):
        if comm is not None:
            report[name] = np.concatenate(gathered(comm, report[name]))
        if given.ndim == 1:
            report[name] = report[name][0]
    return Inference(**report)
