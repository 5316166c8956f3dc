"""The estimators against scikit-learn's, and their files against the command."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import plait
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from plait import ml
from sklearn import cluster, discriminant_analysis, linear_model, naive_bayes, neural_network, svm
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

STORED = Path(__file__).parents[1] / "data" / "stored"


def first_classes(digits, count):
    x, y = digits
    return x[y < count], np.array(["cat", "dog", "eel", "fox"])[y[y < count]]


def assert_same(ours, theirs, names, tolerance):
    for name in names.split():
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=tolerance, err_msg=name)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, scipy.sparse.csc_array])
def test_kmeans_takes_lloyds_steps(digits, form):
    x = digits[0] + np.random.default_rng(0).random(digits[0].shape) * 1e-3
    settings = {"n_clusters": 10, "init": x[:10], "n_init": 1, "tol": 0}
    ours, theirs = ml.KMeans(**settings).fit(form(x)), cluster.KMeans(**settings).fit(x)
    assert_same(ours, theirs, "cluster_centers_ labels_ inertia_", 1e-8)
    assert_allclose(ours.transform(form(x)), theirs.transform(x), atol=1e-6)
    assert ours.score(form(x)) == pytest.approx(theirs.score(x))


@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_kmeans_keeps_the_best_of_its_starts(digits, init):
    fit = lambda n: ml.KMeans(10, init=init, n_init=n, random_state=1).fit(digits[0])  # noqa: E731
    assert fit(10).inertia_ < fit(1).inertia_


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("kernel", ["rbf", "linear", "poly"])
def test_svc_has_libsvms_signs_and_layout(digits, classes, kernel):
    x, y = first_classes(digits, classes)
    settings = {"kernel": kernel, "C": 0.05, "tol": 1e-7, "class_weight": {"cat": 2}}
    ours, theirs = ml.SVC(**settings).fit(x, y), svm.SVC(**settings).fit(x, y)
    names = "support_ n_support_ support_vectors_ dual_coef_ intercept_"
    assert_same(ours, theirs, names + " coef_" * (kernel == "linear"), 1e-4)
    assert_array_equal(ours.predict(x), theirs.predict(x))
    for shape in ("ovr", "ovo"):
        ours.decision_function_shape = theirs.decision_function_shape = shape
        assert_allclose(ours.decision_function(x), theirs.decision_function(x), atol=1e-4)


@pytest.mark.parametrize("class_weight", [None, "balanced", {"cat": 3}], ids=str)
@pytest.mark.parametrize(
    "name, module, settings, classes",
    [
        ("LogisticRegression", linear_model, {}, 2),
        ("LogisticRegression", linear_model, {}, 4),
        ("LogisticRegression", linear_model, {"solver": "liblinear"}, 2),
        ("LinearSVC", svm, {}, 2),
        ("LinearSVC", svm, {}, 4),
        ("LinearSVC", svm, {"loss": "hinge"}, 4),
        ("LogisticRegression", linear_model, {"fit_intercept": False}, 4),
        ("LinearSVC", svm, {"intercept_scaling": 5}, 2),
    ],
)
def test_linear_classifiers_are_scikit_learns(
    digits, name, module, settings, classes, class_weight
):
    x, y = first_classes(digits, classes)
    kept = (y != "dog") | (np.arange(len(y)) % 4 == 0)
    x, y = x[kept], y[kept]
    weights = np.random.default_rng(0).random(len(y)) * np.where(y == "cat", 4, 1)
    settings = settings | {"C": 0.5, "tol": 1e-10, "max_iter": 10**6, "class_weight": class_weight}
    fits = [
        getattr(owner, name)(**settings).fit(scipy.sparse.csr_array(x), y, weights)
        for owner in (ml, module)
    ]
    assert_same(*fits, "coef_ intercept_", 2e-4)
    assert_allclose(fits[0].decision_function(x), fits[1].decision_function(x), atol=1e-3)
    if name == "LogisticRegression":
        assert_allclose(fits[0].predict_proba(x), fits[1].predict_proba(x), atol=1e-4)


@pytest.mark.parametrize("epsilon", [0, 0.5])
@pytest.mark.parametrize("settings", [{}, {"loss": "squared_epsilon_insensitive"}], ids=str)
def test_linear_svr_is_scikit_learns(digits, settings, epsilon):
    x, y = digits[0][:200], digits[1][:200]
    settings = settings | {"C": 0.2, "epsilon": epsilon, "tol": 1e-10, "max_iter": 10**6}
    fits = [owner.LinearSVR(**settings).fit(x, y) for owner in (ml, svm)]
    assert_same(*fits, "coef_ intercept_", 1e-3)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize("rows", [30, 400])
@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "name, settings",
    [("Ridge", {}), ("ElasticNet", {}), ("ElasticNet", {"l1_ratio": 1})],
    ids=str,
)
def test_least_squares_are_scikit_learns(digits, name, settings, intercept, rows, form):
    x, y = digits[0][:rows], digits[1][:rows]
    weights = np.random.default_rng(0).random(rows)
    settings = settings | {
        "alpha": 0.03,
        "fit_intercept": intercept,
        "tol": 1e-13,
        "max_iter": 10**6,
    }
    ours = getattr(ml, name)(**settings).fit(form(x), y, weights)
    theirs = getattr(linear_model, name)(**settings).fit(x, y, weights)
    assert_same(ours, theirs, "coef_ intercept_", 1e-4)
    assert name == "Ridge" or ((ours.coef_ == 0) == (theirs.coef_ == 0)).all()


@pytest.mark.parametrize(
    "name, module, settings, classes",
    [
        ("LogisticRegression", linear_model, {"l1_ratio": 1, "solver": "liblinear"}, 2),
        ("LogisticRegression", linear_model, {"l1_ratio": 0.5, "solver": "saga"}, 3),
        ("LinearSVC", svm, {"penalty": "l1"}, 3),
    ],
)
def test_an_l1_penalty_keeps_the_weights_that_scikit_learn_keeps(
    digits, name, module, settings, classes
):
    x, y = first_classes(digits, classes)
    settings = settings | {"C": 0.3, "tol": 1e-9, "max_iter": 10**5, "random_state": 0}
    ours, theirs = (getattr(owner, name)(**settings).fit(x, y) for owner in (ml, module))
    assert_same(ours, theirs, "coef_ intercept_", 1e-3)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_features_of_very_different_scales_reach_the_unpenalised_minimum(dtype):
    random = np.random.default_rng(0)
    x = random.standard_normal((500, 12))
    y = x @ random.standard_normal(12) + 2 * random.standard_normal(500) > 0
    expected = linear_model.LogisticRegression(C=np.inf, tol=1e-10).fit(x, y).predict_proba(x)
    x = (x * np.geomspace(0.03, 300, 12)).astype(dtype)
    assert_allclose(
        ml.LogisticRegression(C=np.inf, tol=1e-7).fit(x, y).predict_proba(x), expected, atol=1e-3
    )


@pytest.mark.parametrize("loss", ["hinge", "squared_hinge"])
@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_wide_rows_give_liblinears_svm(form, loss):
    random = np.random.default_rng(0)
    x, y = random.random((60, 900)) * (random.random((60, 900)) < 0.1), np.arange(60) % 3
    settings = {"loss": loss, "tol": 1e-10, "max_iter": 10**6}
    assert_same(
        *(o.LinearSVC(**settings).fit(form(x), y) for o in (ml, svm)), "coef_ intercept_", 1e-4
    )


def test_a_warm_start_goes_on_from_the_last_fit(digits):
    model = ml.LogisticRegression(tol=1e-8, warm_start=True).fit(*digits)
    steps, weights = model.n_iter_[0], model.coef_
    assert model.fit(*digits).n_iter_[0] <= 2 < steps
    assert_allclose(model.coef_, weights, atol=1e-3)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
def test_kmeans_weighs_its_rows_as_scikit_learn_does(digits, command, form):
    x = digits[0] + np.random.default_rng(0).random(digits[0].shape) * 1e-3
    weights = np.arange(600) % 5 / 2
    settings = {"n_clusters": 6, "init": x[:6], "n_init": 1, "tol": 0}
    ours = ml.KMeans(**settings).fit(form(x), sample_weight=weights)
    theirs = cluster.KMeans(**settings).fit(x, sample_weight=weights)
    assert_same(ours, theirs, "cluster_centers_ labels_ inertia_", 1e-8)
    assert ours.score(x, sample_weight=weights) == pytest.approx(-theirs.inertia_)
    report = command(
        "ml fit kmeans --data x.npy --init c.npy --weights w.npy", x=x, c=x[:6], w=weights
    )
    assert report["inertia"] == pytest.approx(theirs.inertia_, 1e-5)


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csr_array])
@pytest.mark.parametrize(
    "name, attributes",
    [("MultinomialNB", "feature_count_ feature_log_prob_"), ("GaussianNB", "theta_ var_")],
)
def test_naive_bayes_in_weighted_pieces_is_that_of_all_rows(digits, name, attributes, form):
    x, y = first_classes(digits, 3)
    x, y = x[np.argsort(y)], np.sort(y)
    weights = np.random.default_rng(0).random(len(y))
    ours = getattr(ml, name)()
    for rows in np.array_split(range(len(y)), 4):
        ours.partial_fit(form(x[rows]), y[rows], ["cat", "dog", "eel"], weights[rows])
        ours = pickle.loads(pickle.dumps(ours))
    theirs = getattr(naive_bayes, name)().fit(x, y, weights)
    assert_same(ours, theirs, "class_count_ " + attributes, 1e-9)
    assert_allclose(
        ours.predict_joint_log_proba(x)[:50, 0], theirs.predict_joint_log_proba(x)[:50, 0], 0.02
    )


@pytest.mark.parametrize("rows", [24, 600])
@pytest.mark.parametrize(
    "settings", [{"shrinkage": "auto"}, {"shrinkage": 0.3, "priors": [0.6, 0.3, 0.1]}], ids=str
)
def test_discriminant_analysis_shrinks_and_weighs_as_scikit_learn_does(digits, settings, rows):
    x, y = (part[:rows] for part in first_classes(digits, 3))
    x = x + np.random.default_rng(0).random(x.shape) / 50
    ours, theirs = (
        o.LinearDiscriminantAnalysis("lsqr", **settings).fit(x, y)
        for o in (ml, discriminant_analysis)
    )
    assert_same(ours, theirs, "covariance_ coef_ intercept_", 1e-6)


@pytest.mark.parametrize("rows", [24, 600])
def test_discriminant_analysis_projects_on_fishers_directions(digits, rows):
    x, y = (part[:rows] for part in first_classes(digits, 4))
    x = x + np.random.default_rng(0).random(x.shape) / 50
    ours, theirs = (
        o.LinearDiscriminantAnalysis(n_components=2).fit(x, y) for o in (ml, discriminant_analysis)
    )
    assert_same(ours, theirs, "explained_variance_ratio_ xbar_", 1e-8)
    assert_allclose(np.abs(ours.transform(x)), np.abs(theirs.transform(x)), atol=1e-6)


def test_an_rbm_learns_batch_by_batch_and_takes_sparse_rows(digits):
    x = (digits[0] > 0.5).astype(float)
    model = ml.BernoulliRBM(16, random_state=0)
    first = model.partial_fit(x[:10]).score_samples(x).mean()
    for batch in np.split(np.tile(x, (5, 1)), 300):
        model.partial_fit(batch)
    assert model.score_samples(x).mean() > 0.6 * first
    assert_allclose(model.transform(scipy.sparse.csr_array(x)), model.transform(x), atol=1e-12)


def test_svc_balances_classes_as_scikit_learn_does(digits):
    x, y = first_classes(digits, 3)
    weights = np.where(y == "cat", 4.0, 1)
    settings = {"class_weight": "balanced", "C": 0.1, "tol": 1e-7}
    fits = [owner.SVC(**settings).fit(x[20:], y[20:], weights[20:]) for owner in (ml, svm)]
    assert_same(*fits, "dual_coef_ intercept_", 1e-4)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("solver", ["svd", "lsqr", "eigen"])
def test_discriminant_analysis_is_scikit_learns_for_each_solver(digits, solver, classes):
    x, y = first_classes(digits, classes)
    x = x[:, x.std(0) > 0.2] if solver != "svd" else np.c_[x, 100 * x[:, 20]]
    ours, theirs = (
        o.LinearDiscriminantAnalysis(solver).fit(x, y) for o in (ml, discriminant_analysis)
    )
    other = x + np.random.default_rng(0).random(x.shape) / 50
    assert_allclose(ours.decision_function(other), theirs.decision_function(other), 1e-6, 1e-5)
    assert_same(ours, theirs, "coef_ intercept_", 1e-4)


def test_kmeans_scales_its_tolerance_by_all_rows():
    x = np.random.default_rng(0).random((20_000, 2))
    x[0] = 60
    settings = {"n_clusters": 12, "init": x[:12], "n_init": 1}
    ours, theirs = (owner.KMeans(**settings).fit(x) for owner in (ml, cluster))
    assert ours.n_iter_ == pytest.approx(theirs.n_iter_, abs=1)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, 1e-3)


@pytest.mark.parametrize("operand", range(3))
def test_a_mask_is_never_dropped(digits, operand):
    operands = [*digits, np.ones(600)]
    operands[operand] = np.ma.masked_array(operands[operand], False)
    expected = ml.LinearSVC().fit(*digits).coef_
    assert_array_equal(ml.LinearSVC().fit(*operands).coef_, expected)
    operands[operand][3] = np.ma.masked
    with pytest.raises(ValueError, match="masked|NaN|missing"):
        ml.LinearSVC().fit(*operands)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(
    "name, module, settings, attributes",
    [
        ("MultinomialNB", naive_bayes, {"alpha": 0.5}, "class_log_prior_ feature_log_prob_"),
        ("MultinomialNB", naive_bayes, {"fit_prior": False}, "class_log_prior_"),
        ("GaussianNB", naive_bayes, {"var_smoothing": 0.01}, "class_prior_ theta_ var_"),
        (
            "LinearDiscriminantAnalysis",
            discriminant_analysis,
            {"solver": "lsqr", "shrinkage": 0.2},
            "priors_ means_ covariance_",
        ),
    ],
)
def test_models_from_sums_equal_scikit_learns(digits, classes, name, module, settings, attributes):
    x, y = first_classes(digits, classes)
    ours, theirs = (getattr(owner, name)(**settings).fit(x, y) for owner in (ml, module))
    assert_same(ours, theirs, attributes, 1e-9)
    assert_allclose(ours.predict_proba(x), theirs.predict_proba(x), atol=1e-8)
    if hasattr(theirs, "decision_function") and classes == 2:
        assert_allclose(ours.decision_function(x), theirs.decision_function(x), atol=1e-6)


def test_rbm_learns_as_well_as_scikit_learns(digits):
    x = (digits[0] > 0.5).astype(float)
    settings = {"n_components": 32, "n_iter": 20, "random_state": 0}
    ours, theirs = (
        ml.BernoulliRBM(**settings).fit(x),
        neural_network.BernoulliRBM(**settings).fit(x),
    )
    target = theirs.score_samples(np.tile(x, (20, 1))).mean()
    for name in ("components_", "intercept_hidden_", "intercept_visible_"):
        setattr(theirs, name, getattr(ours, name))
    assert_allclose(ours.transform(x), theirs.transform(x), atol=1e-9)
    reached = theirs.score_samples(np.tile(x, (20, 1))).mean()
    assert reached > 1.15 * target
    assert ours.score_samples(x).mean() == pytest.approx(reached, rel=0.2)
    assert (ours.gibbs(x) == x).mean() > 0.8


def test_a_search_over_a_pipeline_runs_in_processes_and_pickles(digits):
    x, y = digits
    searches = [
        GridSearchCV(make_pipeline(StandardScaler(), owner.SVC()), {"svc__C": [0.01, 10]}, cv=3)
        for owner in (ml, svm)
    ]
    ours = pickle.loads(pickle.dumps(searches[0].set_params(n_jobs=2).fit(x, y)))
    theirs = searches[1].fit(x, y)
    assert ours.best_params_ == {"svc__C": 10}
    assert ours.best_score_ == pytest.approx(theirs.best_score_, abs=0.005)
    assert_array_equal(ours.predict(x), theirs.predict(x))


@pytest.mark.parametrize(
    "words, kind",
    [
        ("svm --probability --standardize", ml.SVC),
        ("linear --divide-by 16", ml.LogisticRegression),
        ("linear --loss hinge --probability", ml.LinearSVC),
        ("gda --standardize", ml.LinearDiscriminantAnalysis),
        ("naive-bayes", ml.MultinomialNB),
        ("naive-bayes --likelihood gaussian", ml.GaussianNB),
    ],
)
def test_the_commands_classifiers_predict_alike_here(digits, command, words, kind):
    x, y = first_classes(digits, 3)
    command(f"ml fit {words} --data x.npy --labels y.npy --output m.h5", x=x, y=y)
    command("ml predict --model m.h5 --data x.npy --output z.npy --probabilities p.npy")
    model = plait.load("m.h5")
    assert type(model) is kind
    assert_array_equal(model.predict(x), np.load("z.npy"))
    assert_array_equal(model.predict_proba(x), np.load("p.npy"))
    if hasattr(model, "decision_function"):
        assert_array_equal(model.classes_[model.decision_function(x).argmax(1)], model.predict(x))


@pytest.mark.parametrize(
    "kind", [ml.SVC, ml.LinearSVC, ml.LinearDiscriminantAnalysis, ml.GaussianNB, ml.KMeans]
)
def test_the_command_lines_a_file_up_with_a_frames_names(digits, command, kind):
    x, y = first_classes(digits, 3)
    frame = pd.DataFrame(x.astype(np.float32)).add_prefix("pixel ")
    model = kind().fit(frame, y)
    model.save(Path("m.h5"))
    frame.iloc[:, ::-1].to_csv("x.csv", index=False)
    command("ml predict --model m.h5 --data x.csv --output z.npy")
    assert_array_equal(np.load("z.npy"), model.predict(frame))
    assert_array_equal(plait.load("m.h5").feature_names_in_, frame.columns)


def test_a_seed_gives_the_commands_clusters(digits, command):
    x = digits[0].astype(np.float32)
    report = command("ml fit kmeans --data x.npy --clusters 7 --seed 3", x=x)
    assert ml.KMeans(7, tol=0, random_state=3).fit(x).inertia_ == report["inertia"]


@pytest.mark.parametrize("path", sorted(STORED.glob("*.h5")), ids=lambda path: path.stem)
def test_every_stored_model_opens_and_is_saved_as_its_kind(command, path):
    if "checkpoint" in path.stem or "array" in path.stem:
        with pytest.raises(plait.Error, match="expected a model"):
            plait.load(path)
        return
    pickle.loads(pickle.dumps(plait.load(path))).save("again.h5")
    before, after = (command(f"data describe --model {name}") for name in (path, "again.h5"))
    assert before["kind"] == after["kind"]
    assert before["format_version"] <= after["format_version"]
    assert before["contents"] == after["contents"]


@pytest.mark.parametrize(
    "estimator, words",
    [
        (ml.LogisticRegression(penalty="l0"), "penalty is 'l0'"),
        (ml.LinearSVC("l1", "hinge"), "penalty is 'l1'"),
        (ml.ElasticNet(l1_ratio=2), "l1_ratio is 2"),
        (ml.Ridge(positive=True), "positive is True"),
        (ml.LogisticRegression(solver="adam"), "solver is 'adam'"),
        (ml.SVC(kernel="sigmoid"), "kernel.*sigmoid"),
        (ml.SVC(C=-1), "C is -1"),
        (ml.SVC(gamma="wide"), "gamma is 'wide'"),
        (ml.SVC(class_weight={"one": 2}), "class_weight names"),
        (ml.KMeans(2.5), "n_clusters is 2.5"),
        (ml.KMeans(601), "601"),
        (ml.GaussianNB(priors=[0.5, 0.5]), "priors"),
    ],
)
def test_a_bad_argument_is_refused_by_name(digits, estimator, words):
    with pytest.raises(plait.Error, match=words):
        estimator.fit(*digits)


@pytest.mark.parametrize(
    "classes",
    [
        np.int8([-128, -1, 127]),
        np.uint64([3, 5, 9]),
        np.int64([-(10**9), 0, 7]),
        np.float32([1, 2, 4]),
    ],
)
def test_labels_come_back_as_they_were_given(classes):
    x, y = np.arange(6.0)[:, None] // 2, np.repeat(classes[::-1], 2)
    model = ml.GaussianNB().fit(x, y)
    assert_array_equal(model.classes_, classes, strict=True)
    assert_array_equal(model.predict(x), y, strict=True)


def test_a_fit_that_is_cut_short_warns(digits):
    with pytest.warns(ConvergenceWarning):
        ml.LogisticRegression(max_iter=1).fit(*digits)


def test_the_commands_warnings_come_at_each_call(digits):
    x, y = digits
    calls = {
        "between 0 and 1": lambda: ml.BernoulliRBM(2, n_iter=1, learning_rate=1e-5).fit(x * 16),
        "worse than it began": lambda: ml.BernoulliRBM(
            8, learning_rate=100, n_iter=2, random_state=0
        ).fit(x),
        "the labels are": lambda: ml.GaussianNB().fit(x[:60], np.arange(60)),
        "before it converged": lambda: ml.KMeans(20, max_iter=1).fit(x),
    }
    for words, call in calls.items():
        with warnings.catch_warnings(record=True) as seen:
            warnings.simplefilter("default")
            for _ in range(2):
                call()
        assert [w.filename for w in seen if words in str(w.message)] == [__file__] * 2, words
