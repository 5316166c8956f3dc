"""Circuits against enumeration, and against the command."""

import itertools
import pickle

import numpy as np
import pandas as pd
import plait
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plait import circuits as pc

ALL = np.array(list(itertools.product(range(3), repeat=4)), float)
SMALL = {"inputs": "categorical:3", "units": 3, "dtype": "float64"}
NAN = np.nan


def small(seed=0, **options):
    return pc.build(pc.quad_tree((2, 2)), seed=seed, **SMALL | options)


def table_of(circuit):
    return circuit.evaluate(ALL, "sum-product").reshape(3, 3, 3, 3)


@pytest.mark.parametrize(
    "make",
    [
        lambda: pc.build(pc.quad_graph((1, 2, 2)), layer="tucker", **SMALL),
        lambda: pc.build(pc.poon_domingos((2, 2), [1]), layer="cp-t", **SMALL),
        lambda: pc.build(pc.random_binary_tree(4, repetitions=2), **SMALL),
        lambda: pc.build(pc.linear_tree(4, [3, 1, 0, 2]), **SMALL),
        lambda: pc.build(pc.fully_factorized(4), **SMALL),
        lambda: pc.build(pc.chow_liu_tree(ALL), data=ALL, units=2),
        lambda: pc.hidden_markov_model(4, homogeneous=True, **SMALL),
        lambda: pc.mixture_model(4, **SMALL),
    ],
)
def test_every_template_is_a_distribution(make):
    assert table_of(make()).sum() == pytest.approx(1, abs=1e-5)


def test_a_circuit_built_by_hand_has_its_formulas_values():
    a, b, w = np.array([[0.9, 0.1], [0.2, 0.8]]), np.array([[0.5, 0.5], [0.3, 0.7]]), [0.25, 0.75]
    builder = pc.Builder(2)
    builder.sum(builder.hadamard(builder.categorical(0, a), builder.categorical(1, b)), weights=w)
    circuit = builder.finish(dtype="float64")
    rows = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert_allclose(np.exp(circuit.score_samples(rows)), np.einsum("k,ki,kj->ij", w, a, b).ravel())
    assert_allclose(circuit.values(-1), [w])


def test_queries_equal_enumeration():
    circuit = small()
    p = table_of(circuit)
    row, given = [[2, NAN, 0, NAN]], p[2, :, 0, :] / p[2, :, 0, :].sum()
    assert_allclose(circuit.log_likelihood(row), [[np.log(p[2, :, 0].sum())]])
    assert_allclose(circuit.log_conditional([[2, 1, 0, NAN]], [0, 2]), [[np.log(given[1].sum())]])
    assert_allclose(circuit.posterior(row)[0, 3], given.sum(0))
    assert_allclose(circuit.expectation(row)[0, 1], given.sum(1) @ [0, 1, 2])
    assert_array_equal(circuit.complete(row)[0, [0, 2]], [2, 0])
    draws = circuit.sample(np.repeat(row, 20000, axis=0), seed=1).astype(int)
    assert_allclose(np.bincount(3 * draws[:, 1] + draws[:, 3]) / 20000, given.ravel(), atol=0.012)
    assert_array_equal(circuit.sample(9, seed=2), circuit.sample(9, seed=2))
    assert not np.array_equal(circuit.sample(9), circuit.sample(9))


def test_operators_equal_enumeration():
    first, second, signed = small(1), small(2), small(3, activation="none")
    p, q, r = map(table_of, (first, second, signed))
    product = pickle.loads(pickle.dumps(pc.multiply(first, second)))
    assert_allclose(table_of(product), p * q)
    assert_allclose(product.log_partition(), [np.log((p * q).sum())])
    assert_allclose(np.exp(pc.square(signed).score_samples(ALL)), (r**2 / (r**2).sum()).ravel())
    assert_allclose(table_of(pc.integrate(first, [1]))[:, 0], p.sum(1))
    assert_allclose(table_of(pc.evidence(first, {0: 2}))[0], p[2])
    assert_allclose(np.exp(pc.concatenate([first, second]).evaluate(ALL)), np.c_[p.flat, q.flat])
    waves = small(inputs="embedding:3", complex=True)
    values, mirrored = (
        np.exp(c.evaluate(ALL, "complex-lse-sum")) for c in (waves, pc.conjugate(waves))
    )
    assert abs(values.imag).max() > 0.1
    assert_allclose(mirrored, values.conj())


def test_a_derivative_equals_a_difference_quotient():
    circuit = small(inputs="polynomial:2", activation="none")
    x = np.array([[0.3, -1, 2, 0.5]])
    value = lambda rows: circuit.evaluate(rows, "sum-product")[:, 0]  # noqa: E731
    quotients = (value(x + 1e-6 * np.eye(4)) - value(x - 1e-6 * np.eye(4))) / 2e-6
    assert_allclose(pc.differentiate(circuit).evaluate(x, "sum-product")[0, :4], quotients, 1e-6)


def test_training_equals_the_commands_and_reaches_derived_circuits(digits, command):
    x, y = np.round(digits[0] * 16).reshape(-1, 8, 8), np.array(list("abcdefghij"))[digits[1]]
    circuit = pc.build(pc.quad_graph((8, 8)), "categorical:17", units=10, classes=10, init_scale=4)
    circuit.save("new.h5")
    shared = pc.integrate(circuit, [0])
    shared.log_likelihood(x)
    result = circuit.train(x, y, optimizer="em", epochs=8, batch=200, learning_rate=0.8)
    flags = "--optimizer em --epochs 8 --batch 200 --learning-rate 0.8 --output m.h5"
    report = command(f"circuit train --model new.h5 --data x.npy --labels y.npy {flags}", x=x, y=y)
    assert result.log_likelihood == pytest.approx(report["mean_log_likelihood"])
    assert result.losses[-1] < result.losses[0]
    assert_allclose(plait.load("m.h5").log_likelihood(x), circuit.log_likelihood(x), 1e-5)
    assert (circuit.predict(x) == y).mean() > 0.7
    hidden = x.copy()
    hidden[:, 0, 0] = NAN
    assert_allclose(shared.evaluate(x), circuit.evaluate(hidden), 1e-5)
    frozen = pc.load("m.h5", frozen="bf16")
    assert_allclose(frozen.log_likelihood(x), circuit.log_likelihood(x), 1e-2)
    with pytest.raises(plait.Error, match="frozen"):
        frozen.train(x)


def test_pictures_may_have_their_channels_first_or_last():
    circuit = pc.build(pc.quad_graph((3, 2, 4)), units=2)
    last = np.random.default_rng(0).integers(256, size=(5, 2, 4, 3), dtype=np.uint8)
    first = last.transpose(0, 3, 1, 2)
    for pictures in (last, first):
        assert_array_equal(circuit.evaluate(pictures), circuit.evaluate(first.reshape(5, -1)))
    graph = pc.quad_graph((3, 2, 4))
    started = [pc.build(graph, "gaussian", units=2, data=x) for x in (last, first.reshape(5, -1))]
    assert_array_equal(*(circuit.raw_parameters() for circuit in started))
    with pytest.raises(plait.Error, match="shape"):
        circuit.evaluate(last.reshape(5, 4, 2, 3))


@pytest.fixture(scope="module")
def people():
    random = np.random.default_rng(0)
    tall = random.random(400) < 0.5
    frame = pd.DataFrame(
        {
            "height": np.round(random.normal(np.where(tall, 190, 150), 5), 2),
            "size": np.where(tall, "large", "small"),
            "children": pd.array(random.integers(3, size=400), "Int64"),
        }
    )
    frame.loc[::17, "children"] = None
    frame.loc[::19, "size"] = None
    return frame, pc.DensityEstimator(effort=0.1).fit(frame)


def test_the_estimator_fits_a_frame_as_the_command_fits_its_file(people, command):
    frame, estimator = people
    frame.to_csv("x.csv", index=False)
    report = command("circuit fit --data x.csv --effort 0.1 --output theirs.h5")
    assert estimator.validation_log_likelihood_ == pytest.approx(
        report["validation_log_likelihood"]
    )
    estimator.save("ours.h5")
    other = frame.iloc[:6, ::-1].assign(size=["huge", "small", None, "large", "tiny", "small"])
    other.to_csv("other.csv", index=False)
    command("circuit eval --model ours.h5 --data other.csv --output logs.npy")
    for model in (estimator, plait.load("theirs.h5")):
        assert_allclose(model.score_samples(other), np.load("logs.npy")[:, 0], 1e-5)


def test_a_frame_comes_back_filled_in_and_with_its_texts(people):
    _, estimator = people
    asked = pd.DataFrame(
        {"height": [195, NAN, 150], "size": [None, "small", "huge"], "children": 1},
        index=list("abc"),
    )
    filled = estimator.impute(asked)
    assert filled["size"].to_dict() == {"a": "large", "b": "small", "c": "huge"}
    assert filled.loc["b", "height"] == pytest.approx(150, abs=3)
    drawn = estimator.sample(500, random_state=0)
    assert ((drawn["height"] > 170) == (drawn["size"] == "large")).mean() > 0.95
    with pytest.raises(plait.Error, match="lacks the model's column 'size'"):
        estimator.score(asked.drop(columns="size"))


def test_the_estimator_takes_pictures_and_validation_rows(digits):
    x = (digits[0] > 0.5).reshape(-1, 8, 8)
    estimator = pc.DensityEstimator(effort=0.02).fit(x[:500], X_val=x[500:])
    assert estimator.circuit_.image_shape == (1, 8, 8)
    assert estimator.score(x[500:]) == pytest.approx(estimator.validation_log_likelihood_, 1e-5)
    assert estimator.score(np.ma.masked_array(x, True)) == pytest.approx(0, abs=1e-4)


def test_bad_rows_and_options_are_refused_by_name():
    circuit = small()
    with pytest.raises(plait.Error, match="row 1, column 2"):
        circuit.log_likelihood([[0, 7, 0, 0]])
    assert_array_equal(
        circuit.log_likelihood([[0, 7, 0, 0]], unseen="missing"),
        circuit.log_likelihood([[0, NAN, 0, 0]]),
    )
    with pytest.raises(plait.Error, match="4"):
        circuit.log_likelihood([[0, 0]])
    with pytest.raises(TypeError, match="no option 'epoch'"):
        circuit.train(ALL, epoch=1)


@pytest.mark.parametrize("settings", [{"optimizer": "em", "batch": 0}, {"learning_rate": 0.05}])
def test_gaussians_that_were_built_without_data_learn_any_units(settings):
    x = np.random.default_rng(0).normal(170, 10, (2000, 2))
    circuit = pc.mixture_model(2, "gaussian", units=4)
    best = -np.log(2 * np.pi * np.e * x.var(0)).sum() / 2
    assert circuit.train(x, **settings).log_likelihood == pytest.approx(best, abs=0.05)


def test_a_classifier_knows_its_classes_shares():
    random = np.random.default_rng(0)
    y = (np.arange(2000) % 20 == 0).astype(int)
    x = (random.random((2000, 2)) < 0.45 + 0.1 * y[:, None]).astype(float)
    circuit = pc.build(pc.linear_tree(2), "categorical:2", units=2, classes=2)
    circuit.train(x, y, optimizer="em", batch=0)
    for model in (circuit, pickle.loads(pickle.dumps(circuit))):
        assert_allclose(model.class_shares, [0.95, 0.05])
        assert (model.predict(x) == y).mean() == 0.95
        assert model.predict_proba(x)[:, 1].mean() == pytest.approx(0.05, abs=0.005)


def test_training_that_diverges_leaves_the_circuit_as_it_was():
    x = np.random.default_rng(0).random((100, 4))
    circuit = pc.mixture_model(4, "gaussian", units=2)
    before = circuit.score_samples(x)
    with pytest.raises(plait.Error, match="diverged"):
        circuit.train(x, optimizer="sgd", learning_rate=1e6)
    assert_array_equal(circuit.score_samples(x), before)


def test_em_keeps_the_users_zeros():
    builder = pc.Builder(1)
    builder.sum(builder.categorical(0, [[0.5, 0.5, 0], [0.9, 0.1, 0]]), weights=[0.5, 0.5])
    circuit = builder.finish()
    circuit.train([[0], [1], [1], [1]] * 25, optimizer="em", batch=0)
    assert_allclose(np.exp(circuit.score_samples([[0], [1], [2]])), [0.25, 0.75, 0], atol=0.005)
    assert circuit.score_samples([[2]]) == -np.inf


def test_worsening_and_unseen_values_are_warned_of():
    with pytest.warns(UserWarning, match="worse than it began"):
        small().train(ALL, learning_rate=30, steps=1)
    with pytest.warns(UserWarning, match="never saw"):
        small().log_likelihood([[0, 7, 0, 0]], unseen="missing")
