"""Exact inference in Bayesian networks, for one row of evidence and for many, against pyAgrum."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from survey import Call, Draw, Job, module


class Network:
    """Each variable has up to three parents among the `reach` before it."""

    def __init__(self, draw: Draw, variables: int, reach: int) -> None:
        self.random = draw.random
        self.states = self.random.integers(2, 5, variables)
        self.scopes, self.tables = [], []
        for v in range(variables):
            earlier = self.random.permutation(range(max(0, v - reach), v))
            scope = [*map(int, earlier[: self.random.integers(1, 4)]), v]
            self.scopes.append(scope)
            self.tables.append(
                self.random.dirichlet(np.ones(self.states[v]), self.states[scope[:-1]])
            )

    def graph(self) -> Any:
        graph = module("plait.ml").FactorGraph(self.states)
        for scope, table in zip(self.scopes, self.tables, strict=True):
            graph.add_factor(scope, table)
        return graph

    def plait(self, rows: Any) -> Call:
        ml, graph = module("plait.ml"), self.graph()
        return lambda: ml.infer(graph, rows).marginals[:, :, 0].sum()

    def pyagrum(self, rows: Any) -> Call:
        gum = module("pyagrum")
        network = gum.BayesNet()
        for v, (scope, table) in enumerate(zip(self.scopes, self.tables, strict=True)):
            network.add(gum.RangeVariable(str(v), "", 0, int(self.states[v]) - 1))
            for parent in reversed(scope[:-1]):
                network.addArc(parent, v)
            network.cpt(v).fillWith(table.ravel().tolist())
        seen = [{int(v): int(row[v]) for v in np.flatnonzero(row >= 0)} for row in rows]

        def answer() -> float:
            engine, total = gum.LazyPropagation(network), 0.0
            for evidence in seen:
                engine.setEvidence(evidence)
                engine.makeInference()
                total += sum(engine.posterior(v).tolist()[0] for v in range(len(self.states)))
            return total

        return answer

    def evidence(self, count: int, same_columns: bool) -> Any:
        shape = count, len(self.states)
        hidden = self.random.random(shape[1] if same_columns else shape) < 0.7
        return np.where(hidden, np.nan, self.random.integers(self.states, size=shape))

    def job(self, count: int, same_columns: bool) -> Job:
        rows = self.evidence(count, same_columns)
        seen = "the same" if same_columns else "any"
        name = f"{len(self.states)} variables, {count:,} rows that observe {seen} of them"
        return Job(name, partial(self.plait, rows), {"pyAgrum": partial(self.pyagrum, rows)}, float)


def jobs(draw: Draw) -> Iterator[Job]:
    small = Network(draw, draw.size(20, 40), draw.size(4, 8))
    yield small.job(1, same_columns=True)
    yield small.job(10_000, same_columns=True)
    yield small.job(draw.size(300, 3000), same_columns=False)
    wide = Network(draw, draw.size(100, 300), draw.size(10, 16))
    yield wide.job(1, same_columns=True)
    yield wide.job(draw.size(8, 40), same_columns=False)
