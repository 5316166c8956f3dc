"""Hidden Markov models as circuits and as factor graphs, against hmmlearn."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from survey import Call, Draw, Job, Timed, estimator, module


class Chain:
    def __init__(self, draw: Draw, sequences: int, steps: int, states: int) -> None:
        self.x = draw.random.integers(8, size=(sequences, steps))
        self.transitions = draw.random.dirichlet(np.ones(states), states)
        self.emissions = draw.random.dirichlet(np.ones(8), states)
        self.title = f"{sequences:,} × {steps:,} steps, {states} states"

    def hmmlearn(self, method: str) -> Call:
        states = len(self.transitions)
        model = estimator(
            "hmmlearn.hmm.CategoricalHMM",
            states,
            n_iter=5,
            tol=-np.inf,
            init_params="",
            implementation="scaling",
        )
        model.startprob_ = np.full(states, 1 / states)
        model.transmat_, model.emissionprob_ = self.transitions, self.emissions
        return partial(
            getattr(model, method), self.x.reshape(-1, 1), [self.x.shape[1]] * len(self.x)
        )

    def circuit(self) -> Any:
        build = module("plait.circuits").hidden_markov_model
        return build(
            self.x.shape[1],
            "categorical:8",
            units=len(self.transitions),
            homogeneous=True,
            dtype=np.float64,
        )

    def first_score(self) -> Timed:
        circuit = self.circuit()
        start = time.perf_counter()
        circuit.log_likelihood(self.x)
        return Timed(time.perf_counter() - start)

    def beliefs(self, max_product: bool) -> Call:
        ml, steps = module("plait.ml"), np.arange(self.x.shape[1])
        graph = ml.FactorGraph(np.full(len(steps), len(self.transitions)))
        graph.add_factors(steps[:, np.newaxis], self.emissions.T[self.x[0]])
        graph.add_factors(np.column_stack([steps[:-1], steps[1:]]), self.transitions)
        return partial(ml.belief_propagation, graph, max_product=max_product, dtype=np.float64)

    def jobs(self) -> Iterator[Job]:
        def job(name: str, ours: Callable[[], Call], method: str) -> Job:
            return Job(f"{name}, {self.title}", ours, {"hmmlearn": partial(self.hmmlearn, method)})

        yield job("HMM, first score", lambda: self.first_score, "score")
        yield job(
            "HMM, later scores", lambda: partial(self.circuit().log_likelihood, self.x), "score"
        )
        yield job(
            "HMM, 5 EM steps",
            lambda: partial(self.circuit().train, self.x, optimizer="em", epochs=5, batch=0),
            "fit",
        )
        if len(self.x) == 1:
            yield job(
                "Belief propagation, marginals", partial(self.beliefs, False), "predict_proba"
            )
            yield job("Belief propagation, best states", partial(self.beliefs, True), "decode")


def jobs(draw: Draw) -> Iterator[Job]:
    yield from Chain(draw, 1, draw.size(5000, 40000), draw.size(2, 8)).jobs()
    yield from Chain(draw, 1, draw.size(500, 3000), draw.size(16, 64)).jobs()
    yield from Chain(draw, draw.size(200, 2000), draw.size(20, 200), draw.size(4, 32)).jobs()
