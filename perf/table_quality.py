"""Usage: table_quality.py SEABORN_DATA [--seeds N] [--tuning]

`DensityEstimator` with its defaults beside scikit-learn, on public tables: the manual's figures.
"""

from __future__ import annotations

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas
from numpy.typing import NDArray
from plait import show_progress
from plait.circuits import DensityEstimator
from sklearn import datasets, impute
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.mixture import GaussianMixture

Table = NDArray[np.float64]
REPORTED = {"penguins": "", "diamonds": "", "taxis": "distance fare tip tolls total"}
# The rules of the search were chosen on these.
TUNING = {
    "mpg": "mpg displacement horsepower weight acceleration",
    "tips": "total_bill tip",
    "iris": "",
    "planets": "orbital_period mass distance",
    "titanic": "age fare sibsp parch",
    "healthexp": "",
}


def table_in(folder: Path, name: str, columns: str) -> Table:
    frame = pandas.read_csv(folder / f"{name}.csv")
    frame = (frame[columns.split()] if columns else frame.select_dtypes("number")).dropna()
    return np.asarray(frame.sample(6000, random_state=0) if name == "diamonds" else frame, float)


def step_of(column: Table) -> float:
    """The coarsest that all values are multiples of."""
    steps = (25, 5, 1, 0.5, 0.1, 0.01, 0.001)
    return next((s for s in steps if np.allclose(column / s, np.rint(column / s), 0, 1e-6)), 0)


def compare(x: Table, seed: int, spreads: bool) -> list[float]:
    random = np.random.default_rng(seed)
    x = random.permutation(x)
    split = len(x) * 4 // 5
    drawn = DensityEstimator(random_state=seed).fit(x[:split]).sample(5000, random_state=seed)
    beyond = (drawn[:, x.min(axis=0) >= 0] < 0).mean()
    x = x + spreads * random.uniform(-0.5, 0.5, x.shape) * [step_of(column) for column in x.T]
    train, test = x[:split], x[split:]
    hidden = random.random(test.shape) < 0.2
    asked = np.where(hidden, np.nan, test)
    centre, scale = train.mean(axis=0), train.std(axis=0)
    standard = (train - centre) / scale

    def error(filled: Table) -> float:
        return float(np.sqrt(np.mean(((filled - test) / scale)[hidden] ** 2)))

    began = time.perf_counter()
    ours = DensityEstimator(random_state=seed).fit(train)
    seconds = time.perf_counter() - began
    mixtures = [GaussianMixture(k, random_state=seed).fit(standard) for k in range(1, 17)]
    mixture = min(mixtures, key=lambda model: model.bic(standard))
    imputers = [peer().fit(standard) for peer in (impute.IterativeImputer, impute.KNNImputer)]
    return [
        ours.score(test),
        mixture.score((test - centre) / scale) - np.log(scale).sum(),
        error(ours.impute(asked)),
        min(error(peer.transform((asked - centre) / scale) * scale + centre) for peer in imputers),
        beyond,
        seconds,
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=5, help="splits to average over")
    parser.add_argument("--tuning", action="store_true", help="the tables that rules are chosen on")
    arguments = parser.parse_args()
    show_progress(None)
    warnings.simplefilter("ignore")
    listed = TUNING if arguments.tuning else REPORTED
    tables = {name: table_in(arguments.folder, name, columns) for name, columns in listed.items()}
    if not arguments.tuning:
        tables["breast cancer"] = datasets.load_breast_cancer().data
    print("| Table | Log-likelihood | Mixture | Imputation | Peers | Won | Negative | Seconds |")
    for name, x in tables.items():
        runs = np.array([compare(x, seed, name in listed) for seed in range(arguments.seeds)])
        won = f"{(runs[:, 0] >= runs[:, 1]).sum()} and {(runs[:, 2] <= runs[:, 3]).sum()}"
        *figures, beyond, seconds = runs.mean(axis=0)
        cells = [
            name,
            *(f"{figure:.2f}" for figure in figures),
            won,
            f"{beyond:.1%}",
            f"{seconds:.1f}",
        ]
        print("|", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
