"""Runs the installed scikit-learn's own unit tests with Plait's estimators in place of its classes.

Usage: python perf/sklearn_tests.py [--failures] [PYTEST_OPTION...], with plait importable.
A case counts if it makes or fits one of those estimators.
"""

from __future__ import annotations

import functools
import importlib
import sys
from collections import Counter
from collections.abc import Callable
from typing import Any

import plait.ml
import pytest

# Each estimator's public module, the one that defines it, and the tests of it.
MODULES = {
    ("KMeans",): ("cluster", "cluster._kmeans", "cluster.tests.test_k_means"),
    ("SVC", "LinearSVC", "LinearSVR"): ("svm", "svm._classes", "svm.tests.test_svm"),
    ("LogisticRegression",): (
        "linear_model",
        "linear_model._logistic",
        "linear_model.tests.test_logistic",
    ),
    ("LinearDiscriminantAnalysis",): ("discriminant_analysis", "tests.test_discriminant_analysis"),
    ("GaussianNB", "MultinomialNB"): ("naive_bayes", "tests.test_naive_bayes"),
    ("BernoulliRBM",): ("neural_network", "neural_network.tests.test_rbm"),
}


class Tally:
    """A plug-in of pytest."""

    def __init__(self) -> None:
        self.is_ours = False
        self.passed: Counter[str] = Counter()
        self.cases: Counter[str] = Counter()
        self.failures: list[str] = []
        self.patches = pytest.MonkeyPatch()

    def noting(self, method: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(method)
        def noted(*arguments: Any, **keywords: Any) -> Any:
            self.is_ours = True
            return method(*arguments, **keywords)

        return noted

    def pytest_collection_finish(self) -> None:
        # The tests have imported ours. scikit-learn's other classes go on using its own.
        self.patches.undo()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when == "call" and self.is_ours and not report.skipped:
            module, case = report.nodeid.rpartition("/")[2].split("::", 1)
            self.cases[module] += 1
            self.passed[module] += report.passed
            if report.failed:
                crash = getattr(report.longrepr, "reprcrash", None)
                self.failures.append(
                    f"{case}: {' '.join(str(getattr(crash, 'message', '')).split())[:160]}"
                )
        self.is_ours = False


def main() -> None:
    tally = Tally()
    for names, (*homes, _) in MODULES.items():
        for name in names:
            ours = getattr(plait.ml, name)
            ours.__init__, ours.fit = tally.noting(ours.__init__), tally.noting(ours.fit)
            for home in homes:
                tally.patches.setattr(importlib.import_module(f"sklearn.{home}"), name, ours)
    tests = [f"sklearn.{modules[-1]}" for modules in MODULES.values()]
    quiet = ["-p", "no:cacheprovider", "-p", "no:terminal", "-c", "/dev/null"]
    options = [word for word in sys.argv[1:] if word != "--failures"]
    pytest.main([*quiet, *options, "--pyargs", *tests], plugins=[tally])
    if "--failures" in sys.argv:
        print(*tally.failures, sep="\n")
    for module, cases in tally.cases.items():
        print(f"{module}: {tally.passed[module]} of {cases}")
    passed, cases = tally.passed.total(), tally.cases.total()
    print(f"In all: {passed} of {cases}, or {passed / cases:.0%}")


if __name__ == "__main__":
    main()
