"""Writes classifiers.json: scikit-learn's answers on a small table of unlike columns."""

import json
from pathlib import Path

import numpy as np
import sklearn
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

random = np.random.default_rng(1)
y = random.choice(3, 240, p=[0.6, 0.3, 0.1])
x = random.normal(size=(240, 4)) + 1.5 * np.eye(3, 4)[y]
x = np.round(x * [1, 30, 0.2, 5] + [0, 500, 3, 0], 2)
weights = random.integers(1, 4, 240) / 2
responses = np.round(x @ [1, 0.1, -4, 0] + random.normal(size=240), 2)
z = StandardScaler().fit_transform(x)
ones = np.c_[z, np.ones(240)]

svm = SVC(C=2, gamma=0.3, class_weight="balanced", decision_function_shape="ovo", tol=1e-8)
exact = {"fit_intercept": False, "C": 0.5, "tol": 1e-10, "max_iter": 10**6}
linear = {
    "logistic": LogisticRegression(**exact),
    "squared-hinge": LinearSVC(dual=False, **exact),
    "hinge": LinearSVC(loss="hinge", **exact),
}
platt = CalibratedClassifierCV(LinearSVC(dual=False, C=0.5), ensemble=False)
answers = {
    "x": x,
    "y": y,
    "weights": weights,
    "responses": responses,
    "svm_decisions": svm.fit(z, y, weights).decision_function(z[:20]),
    "svm_probabilities": SVC(probability=True, random_state=0).fit(z, y).predict_proba(z[:40]),
    "linear_probabilities": platt.fit(z, y).predict_proba(z[:40]),
    "squared": Ridge(alpha=1, fit_intercept=False).fit(ones, responses, weights).coef_,
}
free = {
    "multinomial": LogisticRegression(C=0.5, tol=1e-12, max_iter=10**6).fit(z, y, weights),
    "ridge": Ridge(alpha=1).fit(z, responses[:, None], weights),
}
for name, model in free.items():
    answers[name] = np.c_[np.atleast_2d(model.coef_), model.intercept_]
for name, model in linear.items():
    # Repeated rows stand for the weights, which are whole numbers of halves.
    rows = np.repeat(np.arange(240), (2 * weights).astype(int))
    model.set_params(C=0.25)
    answers[name] = np.array(
        [model.fit(ones[rows], y[rows] == c).coef_[0].copy() for c in range(3)]
    )
flat = {name: np.round(values, 6).ravel().tolist() for name, values in answers.items()}
text = json.dumps({"scikit-learn": sklearn.__version__, **flat})
Path(__file__).with_suffix(".json").write_text(text + "\n")
