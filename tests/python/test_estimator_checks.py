import pytest
from plait import _core, circuits, ml
from sklearn.utils.estimator_checks import check_estimator

INEXACT = "The solver stops at its tolerance, and the check wants seven digits."
WEIGHTS = {
    "check_sample_weight_equivalence_on_dense_data": INEXACT,
    "check_sample_weight_equivalence_on_sparse_data": INEXACT,
}
# Descent in the dual runs on the host alone, and Newton's method has the digits.
IN_THE_DUAL = WEIGHTS if _core.on_host else {}
# Each estimator with its defaults, and the checks that it is known to fail.
EXPECTED_FAILURES = {
    ml.KMeans(): dict.fromkeys(WEIGHTS, "Repeated rows draw other seeds than weighted ones."),
    ml.SVC(): WEIGHTS,
    ml.LogisticRegression(): {},
    ml.LinearSVC(): IN_THE_DUAL,
    ml.LinearSVR(): IN_THE_DUAL,
    ml.Ridge(): {},
    ml.ElasticNet(): {},
    ml.LinearDiscriminantAnalysis(): {},
    ml.MultinomialNB(): {},
    ml.GaussianNB(): {},
    ml.BernoulliRBM(): {},
    circuits.DensityEstimator(effort=0.01): {},
    circuits.Imputer(effort=0.01): {},
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", EXPECTED_FAILURES, ids=repr)
def test_exactly_the_listed_checks_fail(estimator):
    results = check_estimator(estimator, on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert failed.keys() == EXPECTED_FAILURES[estimator].keys(), failed
