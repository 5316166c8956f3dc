"""The default precision changes no answer, and nothing underflows or cancels."""

import pickle

import numpy as np
import plait
import pytest
import scipy.sparse
import scipy.special
from numpy.testing import assert_allclose, assert_array_equal
from plait import circuits, ml
from sklearn import discriminant_analysis, linear_model, naive_bayes

RANDOM = np.random.default_rng(0)
BURST = np.arange(400) % 2
SECONDS = (1.7e9 + 40 * BURST + RANDOM.random(400))[:, None]


@pytest.mark.parametrize(
    "kind", [ml.GaussianNB, ml.LinearDiscriminantAnalysis, ml.LogisticRegression, ml.SVC]
)
def test_a_model_fitted_in_double_predicts_in_double(kind, command):
    model = kind().fit(SECONDS, BURST)
    model.save("m.h5")
    for copy in (model, plait.load("m.h5"), pickle.loads(pickle.dumps(model))):
        assert_array_equal(copy.predict(SECONDS), BURST)
    report = command("ml predict --model m.h5 --data x.npy --labels y.npy", x=SECONDS, y=BURST)
    assert report["accuracy"] == 1


def test_files_are_read_in_float_only_if_that_is_enough():
    np.save("seconds", SECONDS)
    np.save("small", SECONDS - 1.7e9)
    assert_array_equal(plait.read("seconds.npy"), SECONDS)
    assert plait.read("small.npy").dtype == np.float32


def test_a_circuit_takes_the_precision_of_its_data():
    expected = -np.log(2) - 0.5 * np.log(2 * np.pi * np.e / 12)
    trained = circuits.mixture_model(1, "gaussian", units=4)
    trained.train(SECONDS, optimizer="em", epochs=100, batch=0)
    trained.save("m.h5")
    found = circuits.DensityEstimator(effort=0.1).fit(SECONDS)
    for circuit in (trained, plait.load("m.h5"), found.circuit_):
        assert circuit.dtype == np.float64
        assert circuit.score_samples(SECONDS).mean() > expected - 0.1
    assert circuits.DensityEstimator(effort=0.01).fit(SECONDS - 1.7e9).circuit_.dtype == np.float32


@pytest.mark.parametrize(
    "name, module",
    [
        ("GaussianNB", naive_bayes),
        ("MultinomialNB", naive_bayes),
        ("LinearDiscriminantAnalysis", discriminant_analysis),
    ],
)
def test_log_probabilities_do_not_underflow(name, module):
    x, y = np.array([[0, 3000], [1, 3002], [3000, 2], [3001, 1]], float), [0, 0, 1, 1]
    ours, theirs = (getattr(owner, name)().fit(x, y) for owner in (ml, module))
    if name == "LinearDiscriminantAnalysis":
        expected = -abs(theirs.decision_function(x))
    else:
        expected = theirs.predict_log_proba(x).min(1)
    assert expected.max() < -1000
    assert_allclose(ours.predict_log_proba(x).min(1), expected, 1e-6)


def test_logistic_log_probabilities_do_not_underflow(digits):
    ours = ml.LogisticRegression().fit(*digits)
    far = digits[0][:5] * 500
    expected = scipy.special.log_softmax(far @ ours.coef_.T + ours.intercept_, axis=1)
    assert expected.min() < -1000
    assert_allclose(ours.predict_log_proba(far), expected, 1e-9, 1e-9)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_distances_to_centres_do_not_cancel(form):
    x = form(1.7e9 + np.array([[0.0], [1], [10], [11]]))
    distances = ml.KMeans(2, random_state=0).fit(x).transform(x)
    assert_allclose(np.sort(distances[0]), [0.5, 10.5])


def test_gaussian_naive_bayes_is_the_same_on_sparse_rows():
    x = np.c_[SECONDS, RANDOM.random(400) * (RANDOM.random(400) < 0.3)]
    sparse = scipy.sparse.csr_array(x)
    expected = naive_bayes.GaussianNB().fit(x, BURST).predict_log_proba(x)
    assert_allclose(
        ml.GaussianNB().fit(sparse, BURST).predict_log_proba(sparse), expected, 1e-5, 1e-6
    )


def test_logistic_regression_on_years_is_scikit_learns():
    years = np.arange(1990, 2030.0).repeat(5)[:, None]
    late = years[:, 0] >= 2010
    theirs = linear_model.LogisticRegression(solver="newton-cholesky", tol=1e-10).fit(years, late)
    for dtype in ("f4", "f8"):
        ours = ml.LogisticRegression().fit(years.astype(dtype), late)
        assert ours.score(years, late) == 1
        assert_allclose(ours.predict_proba(years), theirs.predict_proba(years), atol=5e-3)
