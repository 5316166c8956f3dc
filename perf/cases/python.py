"""Calls from Python, timed around the whole call, against the command's `seconds` on one job."""

from __future__ import annotations

import importlib
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, Case, Measurement, best_time, fashion_mnist, in_own_process

from cases import ml, ml_linear, neuro

# Takes the package and the job's arrays, and returns the call, which returns its result.
Job = Callable[..., Callable[[], Measurement | float | None]]
CP_ROWS = 1024


def kmeans(plait: Any, x: Any, centres: Any) -> Callable[[], float]:
    model = plait.ml.KMeans(len(centres), init=centres, max_iter=ml.ROUNDS, tol=0)
    return lambda: float(model.fit(x).inertia_)


def fit(
    name: str, settings: dict[str, Any], rows: int, plait: Any, *data: Any
) -> Callable[[], Any]:
    model = getattr(plait.ml, name)(**settings)
    return lambda: getattr(model.fit(*(part[:rows] for part in data)), "objective_", None)


def linear(plait: Any, path: Path) -> Callable[[], float]:
    x, y = ml_linear.read(path)
    x, y, model = x.astype(np.float32), y.astype(int), plait.ml.LinearSVC()
    return lambda: float(model.fit(x, y).objective_)


def evaluate(plait: Any, path: Path, x: Any) -> Callable[[], float]:
    circuit = plait.circuits.load(path, frozen="float")
    circuit.evaluate(x[:128])
    return lambda: float(circuit.evaluate(x).mean(dtype=np.float64))


def train(plait: Any, path: Path, x: Any) -> Callable[[], Measurement]:
    """The command's `seconds` leave out compiling the circuit, so these do too."""
    circuit = plait.circuits.load(path)

    def call() -> Measurement:
        result = circuit.train(x, epochs=2)
        return Measurement(result.seconds, result.log_likelihood)

    return call


def lca(plait: Any, images: Any, atoms: Any) -> Callable[[], float]:
    settings = {"lam": neuro.LAMBDA, "solver": "lca", "tau": neuro.TAU, "steps": neuro.STEPS}
    encode = plait.neuro.encode
    return lambda: float(encode(images, atoms, stride=2, **settings).energy)


def time_call(build: Path, job: Job, files: tuple[Path, ...]) -> Measurement:
    """One call in a new process, as the command has."""
    sys.path.insert(0, str(build / "python"))
    plait = importlib.import_module("plait")
    plait.show_progress(None)
    # scikit-learn's first check of an array looks for plug-ins.
    plait.ml.KMeans(1).fit(np.zeros((1, 1)))
    call = job(plait, *(np.load(file) if file.suffix == ".npy" else file for file in files))
    # The threads of NumPy and SciPy spin for a while after their import.
    time.sleep(0.3)
    results = []
    seconds = best_time(lambda: results.append(call()), 1)
    return results[0] if isinstance(results[0], Measurement) else Measurement(seconds, results[0])


def cp_files(bench: Bench) -> tuple[Path, Path]:
    model = bench.file("circuit-cp-64-new.h5")
    if not model.exists():
        bench.plait("circuit", "new", "--shape", "1,28,28", "--output", model)
    pixels = lambda: fashion_mnist("t10k")[0][:CP_ROWS].astype(np.float32)  # noqa: E731
    return model, bench.array_file("fashion-test-floats.npy", pixels)


def cases(bench: Bench) -> Iterator[Case]:
    def case(
        name: str,
        job: Job,
        files: Callable[[], tuple[Path, ...]],
        words: str,
        key: str | None = None,
    ) -> Case:
        def command() -> Measurement:
            paths = files()
            return bench.measure(*(word.format(*paths) for word in words.split()), result=key)

        def python() -> Measurement:
            return in_own_process(time_call, bench.build, job, files())

        return Case(f"{name}, from Python", python, {"the command": command}, 1 / 1.05)

    fashion = partial(ml.fashion, bench, "train")
    labelled = "--data {0} --labels {1}"
    rounds = f"ml fit kmeans --data {{0}} --init {{1}} --max-iter {ml.ROUNDS}"
    yield case("k-means", kmeans, partial(ml.fashion_clusters, bench), rounds, "inertia")
    yield case("k-means of pixels", kmeans, partial(ml.colour_clusters, bench), rounds, "inertia")
    gda = partial(fit, "LinearDiscriminantAnalysis", {}, 60000)
    yield case("GDA", gda, fashion, f"ml fit gda {labelled}")
    bayes = partial(fit, "MultinomialNB", {}, 60000)
    yield case("Naive Bayes", bayes, fashion, f"ml fit naive-bayes {labelled}")
    svm = partial(fit, "SVC", {"C": 10}, 10000)
    yield case("SVM", svm, fashion, f"ml fit svm --C 10 --rows 10000 {labelled}")
    sizes = {"n_components": 512, "batch_size": 256, "n_iter": 1, "shuffle": True}
    rbm = "ml fit rbm --data {0} --hidden 512 --epochs 1 --persistent --momentum 0"
    yield case("RBM", partial(fit, "BernoulliRBM", sizes, 60000), fashion, rbm)
    hinge = "ml fit linear --data {0} --loss squared-hinge"
    yield case("Linear model", linear, lambda: (ml_linear.texts(bench),), hinge, "objective")
    circuit = partial(cp_files, bench)
    forward = "circuit eval --model {0} --data {1}"
    yield case("CP forward", evaluate, circuit, forward, "mean_log_likelihood")
    adam = "circuit train --model {0} --data {1} --epochs 2"
    yield case("CP Adam", train, circuit, adam, "mean_log_likelihood")
    steps = " ".join(map(str, neuro.lca_flags(neuro.STEPS)))
    encode = f"neuro encode --data {{0}} --dictionary {{1}} --lambda {neuro.LAMBDA} {steps}"
    yield case("LCA", lca, partial(neuro.Problem(128).files, bench), encode, "energy")
