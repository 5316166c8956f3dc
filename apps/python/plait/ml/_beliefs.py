from __future__ import annotations

import os
import pathlib
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike
from sklearn.exceptions import ConvergenceWarning

from plait import _core
from plait._arrays import Array, ArrayLike, Path, is_double, on_host
from plait._process import warn
from plait._ranks import Comm, failing_together, gathered, handle_of


class FactorGraph:
    """A distribution over discrete variables, proportional to a product of tables. `states` gives
    each variable's number of states; variables count from 0."""

    def __init__(self, states: Sequence[int] | Array = ()) -> None:
        self._graph = _core.FactorGraph()
        self._graph.add_variables(np.asarray(states).tolist())
        self._states = self._graph.states()

    @classmethod
    def read(cls, path: Path, evidence: Path | None = None) -> FactorGraph:
        """A MARKOV or BAYES network in the UAI format, with the evidence in a UAI file."""
        graph = cls()
        observed = None if evidence is None else os.fspath(evidence)
        graph._graph = _core.FactorGraph.read(os.fspath(path), observed)
        graph._states = graph._graph.states()
        return graph

    def save(self, path: Path) -> None:
        """Writes the graph in the UAI format."""
        self._graph.save(os.fspath(path))

    @property
    def states(self) -> Array:
        """Each variable's number of states."""
        return self._states.copy()

    def add_factor(self, scope: Sequence[int], table: ArrayLike) -> None:
        """Adds a factor over these variables. The table has one axis for each, and no negative
        entry."""
        self.add_factors([scope], table)

    def add_factors(self, scopes: ArrayLike, tables: ArrayLike) -> None:
        """Adds a factor for each row of `scopes`. They share one table, which saves time and
        memory, unless `tables` has a further first axis with one for each."""
        variables, values = np.asarray(scopes), on_host(tables)
        known = variables.dtype.kind in "iu" and variables.ndim == 2
        if not (known and np.all((variables >= 0) & (variables < len(self._states)))):
            last = len(self._states) - 1
            raise _core.Error(f"expected scopes as rows of variables from 0 to {last}")
        if values.ndim == variables.shape[1]:
            values = values[np.newaxis]
        for shape in np.unique(self._states[variables], axis=0).tolist():
            if list(values.shape[1:]) != shape:
                raise _core.Error(f"a table has shape {list(values.shape[1:])}; expected {shape}")
        self._graph.add_factors(
            np.ascontiguousarray(variables, np.int32),
            np.ascontiguousarray(values.reshape(len(values), -1), np.float64),
        )

    def __reduce__(self) -> tuple[Any, ...]:
        with tempfile.TemporaryDirectory() as folder:
            self.save(path := pathlib.Path(folder, "graph.uai"))
            return unpickle_graph, (path.read_bytes(),)


def unpickle_graph(content: bytes) -> FactorGraph:
    with tempfile.NamedTemporaryFile() as file:
        pathlib.Path(file.name).write_bytes(content)
        return FactorGraph.read(file.name)


@dataclass(frozen=True)
class Beliefs:
    """The result of `belief_propagation`."""

    marginals: Array
    """[variables, most states]. A row sums to 1, and has zeros past its variable's states."""
    states: Array
    """Each variable's state of highest belief; after max-product, chosen together."""
    converged: bool
    iterations: int
    log_partition: float | None = None
    """The Bethe estimate of ln Z, which is exact on a tree. None after max-product."""
    log_score: float | None = None
    """After max-product, the logarithm of the product of all factors at `states`."""


def belief_propagation(
    graph: FactorGraph,
    evidence: Mapping[int, int] | None = None,
    *,
    max_product: bool = False,
    damping: float = 0.0,
    tol: float | None = None,
    max_iter: int = 1000,
    schedule: str = "automatic",
    dtype: DTypeLike = np.float32,
    comm: Comm = None,
) -> Beliefs:
    """Loopy belief propagation, which is exact on trees.

    `evidence` maps variables to their observed states. `damping` is the share of an old message
    that stays. `tol` is on the change of a log-message, by default 1e-5 in float32 and 1e-10 in
    float64. `schedule` is "automatic", "synchronous", "coloured" or "tree". With `comm`, the first
    rank's graph is divided among all, and each gets the whole result.
    """
    with failing_together(comm):
        observed = _core.FactorGraph(graph._graph) if evidence else graph._graph
        for variable, state in (evidence or {}).items():
            observed.observe(variable, state)
    options = {
        "max_product": max_product,
        "damping": damping,
        "tol": tol,
        "max_iter": max_iter,
        "schedule": schedule,
    }
    report = observed.propagate(options, is_double(dtype), handle_of(comm))
    if comm is not None:
        for name in ("marginals", "states"):
            report[name] = np.concatenate(gathered(comm, report[name]))
    if not report["converged"] and tol != 0:
        message = f"belief propagation stopped at max_iter {max_iter} before it converged"
        warn(message, ConvergenceWarning)
    if report.get("log_score") == -np.inf:
        warn("the states that max-product found have probability 0")
    return Beliefs(**report)
