"""Writes statistics.json: scikit-learn's answers for GDA, naive Bayes and the two regressions."""

import json
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, LogisticRegression, SGDRegressor
from sklearn.naive_bayes import GaussianNB, MultinomialNB


def flat(values: NDArray[Any]) -> list[float]:
    return [float(f"{value:.13g}") for value in np.ravel(values)]


def main() -> None:
    random = np.random.default_rng(7)
    labels = random.choice([-3, 4, 10], 40, p=[0.5, 0.3, 0.2])
    rates = np.array([[1, 2, 0.5, 3], [2, 1, 0.5, 1], [0.3, 2, 2, 2]])
    x = random.poisson(rates[np.searchsorted([-3, 4, 10], labels)]).astype(float)
    singular = np.c_[x, np.full(40, 0.1), 2 * x[:, 0] - x[:, 3]]
    # These rows leave the subspace of the training rows, where only the minimum norm decides.
    strays = singular[:8] + random.integers(-1, 2, (8, 6))
    responses = x @ [1, -2, 0.5, 0] + random.integers(-2, 3, 40)

    gda = LinearDiscriminantAnalysis(solver="lsqr").fit(x, labels)
    shrunk = LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.25).fit(x, labels)
    deficient = LinearDiscriminantAnalysis(solver="lsqr").fit(singular, labels)
    multinomial = MultinomialNB().fit(x, labels)
    gaussian = GaussianNB().fit(x, labels)
    passes = SGDRegressor(
        penalty=None,
        learning_rate="constant",
        eta0=0.01,
        shuffle=False,
        fit_intercept=False,
        tol=None,
        max_iter=3,
    )
    logistic = LogisticRegression(C=np.inf, fit_intercept=False, tol=1e-12, solver="newton-cg")
    answers = {
        "samples": x,
        "labels": labels,
        "responses": responses,
        "singular_samples": singular,
        "stray_samples": strays,
        "gda_priors": gda.priors_,
        "gda_means": gda.means_,
        "gda_covariance": gda.covariance_,
        "gda_probabilities": gda.predict_proba(x),
        "gda_predictions": gda.predict(x),
        "gda_shrunk_covariance": shrunk.covariance_,
        "gda_stray_probabilities": deficient.predict_proba(strays),
        "multinomial_log_priors": multinomial.class_log_prior_,
        "multinomial_log_probabilities": multinomial.feature_log_prob_,
        "multinomial_probabilities": multinomial.predict_proba(x),
        "gaussian_means": gaussian.theta_,
        "gaussian_variances": gaussian.var_,
        "gaussian_probabilities": gaussian.predict_proba(x),
        "least_squares": LinearRegression(fit_intercept=False).fit(x, responses).coef_,
        "three_stochastic_passes": passes.fit(x, responses).coef_,
        "logistic": logistic.fit(x, labels > 0).coef_,
    }
    lines = [f'"{name}": {json.dumps(flat(values))}' for name, values in answers.items()]
    Path(__file__).with_suffix(".json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
