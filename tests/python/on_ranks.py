"""test_ranks.py runs this on three ranks. Each compares a distributed call with its own lone
one."""

import numpy as np
import pandas as pd
import plait
import pytest
from mpi4py import MPI
from numpy.testing import assert_allclose, assert_array_equal
from plait import circuits, ml, neuro
from sklearn import datasets

comm = MPI.COMM_WORLD
x, numbers = datasets.load_digits(n_class=3, return_X_y=True)
order = np.argsort(numbers, kind="stable")
x, y = x[order], np.array(["nil", "one", "two"])[numbers[order]]
# The first rank lacks a class, and the second has no rows.
own = [slice(0, 250), slice(0, 0), slice(250, None)][comm.rank]

for make, attribute in [
    (lambda: ml.KMeans(4, init=x[:4], tol=0), "cluster_centers_"),
    (lambda: ml.KMeans(4, tol=0, random_state=1), "inertia_"),
    (lambda: ml.SVC(tol=1e-7, class_weight="balanced"), "dual_coef_"),
    (lambda: ml.LogisticRegression(tol=1e-12), "coef_"),
    (lambda: ml.LinearSVC("l1", C=0.01, tol=1e-12), "coef_"),
    (lambda: ml.LinearDiscriminantAnalysis("lsqr", "auto"), "covariance_"),
    (lambda: ml.LinearDiscriminantAnalysis(shrinkage=0.1), "coef_"),
    (ml.GaussianNB, "var_"),
    (lambda: ml.BernoulliRBM(4, n_iter=1, learning_rate=1e-3, random_state=0), "components_"),
]:
    together, alone = make().fit(x[own], y[own], comm=comm), make().fit(x, y)
    assert_allclose(getattr(together, attribute), getattr(alone, attribute), atol=1e-4)

for bad in (np.full_like(x[own], np.nan), x[own].astype(str).astype(object) + "?"):
    with pytest.raises(ValueError, match="NaN|missing|could not convert"):
        ml.SVC().fit(bad if comm.rank == 2 else x[own], y[own], comm=comm)

odd = comm.rank == 2
frame = pd.DataFrame(x[own, 26:29], columns=list("abc"))
for words, call in {
    "n_components": lambda: ml.BernoulliRBM(4 + odd).fit(x[own] / 16, comm=comm),
    "estimator": lambda: (ml.GaussianNB if odd else ml.SVC)().fit(x[own], y[own], comm=comm),
    "columns": lambda: ml.KMeans(2).fit(frame[list("cba" if odd else "abc")], comm=comm),
    "epochs": lambda: circuits.mixture_model(3, "gaussian").train(frame, epochs=1 + odd, comm=comm),
}.items():
    with pytest.raises(plait.Error, match=f"the ranks differ.*{words}"):
        call()

for empty_rank in (0, 1):
    rows = x.astype("f4")[:0] if comm.rank == empty_rank else x / 3
    assert_allclose(ml.KMeans(1).fit(rows, comm=comm).cluster_centers_[0], x.mean(0) / 3, 1e-12)

graph = ml.FactorGraph([3] * 40)
graph.add_factors([[v, v + 1] for v in range(39)], np.random.default_rng(0).random((39, 3, 3)))
together, alone = (ml.belief_propagation(graph, {5: 1}, comm=ranks) for ranks in (comm, None))
assert_allclose(together.marginals, alone.marginals, atol=1e-5)
seen = np.where(np.eye(7, 40), 1, np.nan)
together, alone = (ml.infer(graph, seen, comm=ranks) for ranks in (comm, None))
assert_allclose(together.marginals, alone.marginals, atol=1e-14)

for split in ("rows", "model"):
    together, alone = (
        circuits.build(
            circuits.quad_graph((8, 8)), "categorical:17", units=3, classes=3, dtype="f8"
        )
        for _ in range(2)
    )
    together.train(x[own], y[own], epochs=2, split=split, comm=comm)
    alone.train(x, y, epochs=2)
    assert_allclose(together.log_likelihood(x), alone.log_likelihood(x), 1e-8)
    assert_array_equal(together.classes, ["nil", "one", "two"])

few = x[:, 26:30]
together = circuits.DensityEstimator(effort=0.01, dtype="float64").fit(few[own], comm=comm)
alone = circuits.DensityEstimator(effort=0.01, dtype="float64").fit(few)
assert together.score(few) == pytest.approx(alone.score(few), 1e-6)

images = x[:96].reshape(4, 48, 32)
models = [neuro.learn(images, 4, 4, updates=3, batch=2, comm=ranks) for ranks in (comm, None)]
assert_allclose(models[0].dictionary, models[1].dictionary, atol=1e-8)
together, alone = (
    neuro.encode(images[0], models[1], steps=20, comm=ranks) for ranks in (comm, None)
)
assert alone.codes.any()
assert_allclose(together.codes, alone.codes, atol=1e-8)
machine = neuro.train_forecaster(
    images, list("abab"), atoms=4, past=2, updates=2, batch=3, comm=comm
)
together, alone = (neuro.forecast(images, machine, steps=10, comm=ranks) for ranks in (comm, None))
assert_allclose(together.frames, alone.frames, atol=1e-8)
assert_array_equal(together.labels, alone.labels)
with pytest.raises(plait.Error, match="differ in their data"):
    neuro.encode(images[comm.rank], models[1], comm=comm)

print("passed")
