"""Each strand's jobs from C++ and from the command, which time themselves without their files."""

from __future__ import annotations

import json
import subprocess
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from survey import (
    Call,
    Draw,
    Job,
    Timed,
    chains,
    coding,
    densities,
    estimator,
    fitting,
    forecasts,
    graphs,
    module,
)
from survey.predictions import HOMES

# For each kind of model: its estimator, Plait's options, and the same in scikit-learn's words.
KINDS: dict[str, tuple[str, dict[str, Any], dict[str, Any]]] = {
    "linear": ("LogisticRegression", {"loss": "logistic"}, {}),
    "gda": ("LinearDiscriminantAnalysis", {}, {}),
    "naive-bayes": ("MultinomialNB", {"likelihood": "multinomial"}, {}),
    "svm": ("SVC", {}, {}),
    "kmeans": ("KMeans", {"clusters": 20, "max_iter": 10}, {"n_clusters": 20, "max_iter": 10}),
    "rbm": (
        "BernoulliRBM",
        {"hidden": 64, "epochs": 2, "batch": 32},
        {"n_components": 64, "n_iter": 2, "batch_size": 32},
    ),
}
STRANDS = {
    "fit": "ml",
    "predict": "ml",
    "train": "circuit",
    "eval": "circuit",
    "encode": "neuro",
    "forecast": "neuro spm",
    "infer": "ml",
}


@dataclass(frozen=True)
class Task:
    """`subject` is a kind of model to fit, or makes the model that the task takes."""

    name: str
    subject: str | Callable[[], Any]
    x: Any
    y: Any = None
    options: Mapping[str, Any] = field(default_factory=dict)

    def prepare(self, draw: Draw, from_cpp: bool) -> Call:
        is_dense, infers = isinstance(self.x, np.ndarray), self.name == "infer"
        data, labels = draw.file("rows.npy" if is_dense else "rows.mtx"), draw.file("labels.npy")
        model = draw.file("model.uai" if infers else "model.h5")
        (np.save if is_dense else module("scipy.io").mmwrite)(data, self.x)
        np.save(labels, np.zeros(self.x.shape[0]) if self.y is None else self.y)
        precision = "double" if self.x.dtype == np.float64 else "float"
        subject: Any = self.subject
        if callable(subject):
            subject().save(model)
            subject = model
        if from_cpp:
            words = ["bench_survey", self.name, subject, data, labels, precision]
            words += [word for option in self.options.items() for word in option]
        else:
            words = ["plait", *STRANDS[self.name].split(), self.name.replace("forecast", "predict")]
            words += [subject] if self.name == "fit" else ["--model", subject]
            words += [
                "--evidence" if infers else "--data",
                data,
                "--json",
                "--precision",
                precision,
            ]
            words += [f"--{key.replace('_', '-')}={value}" for key, value in self.options.items()]
            words += ["--labels", labels] * (self.y is not None)
            words += ["--output", draw.file("trained.h5")] * (self.name == "train")
        line = [str(draw.build / "bin" / words[0]), *map(str, words[1:])]
        output = partial(subprocess.check_output, line, stderr=subprocess.DEVNULL)
        return lambda: Timed(json.loads(output())["seconds"])

    def jobs(self, draw: Draw, title: str, peer: str, call: Callable[[], Call]) -> Iterator[Job]:
        shape = "sparse " * (not isinstance(self.x, np.ndarray)) + " × ".join(
            f"{length:,}" for length in self.x.shape
        )
        for way, from_cpp in (("C++", True), ("The command", False)):
            name = f"{way}: {title}, {shape}, {self.x.dtype}"
            yield Job(name, partial(self.prepare, draw, from_cpp), {peer: call})


def model_jobs(draw: Draw, kind: str, x: Any) -> Iterator[Job]:
    name, options, settings = KINDS[kind]
    y = (
        None
        if kind in ("kmeans", "rbm")
        else draw.labels(x - x.mean() if isinstance(x, np.ndarray) else x, draw.size(2, 8))
    )
    theirs = f"sklearn.{HOMES[name]}.{name}"
    yield from Task("fit", kind, x, y, options).jobs(
        draw, f"fit {kind}", "scikit-learn", fitting(theirs, x, y, **settings)
    )

    def fitted() -> Any:
        return estimator(f"plait.ml.{name}", **settings).fit(x, y)

    def predicting(rows: Any) -> Call:
        model = estimator(theirs, **settings).fit(x, y)
        return partial(model.transform if kind == "rbm" else model.predict, rows)

    for rows in (x, x[:1]):
        task = Task("predict", fitted, rows)
        yield from task.jobs(draw, f"predict {kind}", "scikit-learn", partial(predicting, rows))


def mixture_jobs(draw: Draw, x: Any, units: int) -> Iterator[Job]:
    ours, theirs = partial(densities.our_mixture, x, units), partial(densities.peer_mixture, units)
    options = {"optimizer": "em", "epochs": densities.STEPS, "batch": 0}
    yield from Task("train", ours, x, options=options).jobs(
        draw,
        f"train a mixture of {units}",
        "scikit-learn",
        lambda: partial(theirs(densities.STEPS).fit, x),
    )
    yield from Task("eval", ours, x).jobs(
        draw,
        f"score a mixture of {units}",
        "scikit-learn",
        lambda: partial(theirs(1).fit(x).score_samples, x),
    )


def coding_jobs(draw: Draw) -> Iterator[Job]:
    image, atoms = coding.problem(draw, draw.size(48, 128), draw.size(8, 48), draw.size(6, 16))

    def model() -> Any:
        neuro = module("plait.neuro")
        layer = neuro.Layer(atoms[..., None], 1, coding.PENALTY, signed=True)
        return neuro.Model([layer], local_mean=0, scale=1)

    yield from Task("encode", model, image[None, ..., None]).jobs(
        draw,
        f"code with {len(atoms)} atoms",
        "SPORCO, 50 steps",
        lambda: partial(coding.admm, image, atoms, 50),
    )


def forecast_jobs(draw: Draw) -> Iterator[Job]:
    scene = forecasts.Scene(draw)
    yield from Task("forecast", scene.machine, forecasts.as_clips(scene.seen)).jobs(
        draw, f"forecast with {scene.title}", "SPORCO, 50 steps", partial(scene.sporco, 50)
    )


def chain_jobs(draw: Draw, chain: chains.Chain) -> Iterator[Job]:
    x, title = chain.x.astype(float), f"an HMM of {len(chain.transitions)} states"
    yield from Task("eval", chain.circuit, x).jobs(
        draw, f"score {title}", "hmmlearn", partial(chain.hmmlearn, "score")
    )
    options = {"optimizer": "em", "epochs": 5, "batch": 0}
    yield from Task("train", chain.circuit, x, options=options).jobs(
        draw, f"train {title}", "hmmlearn", partial(chain.hmmlearn, "fit")
    )


def inference_jobs(draw: Draw, count: int) -> Iterator[Job]:
    network = graphs.Network(draw, draw.size(20, 100), draw.size(4, 8))
    rows = network.evidence(count, same_columns=False)
    yield from Task("infer", network.graph, rows).jobs(
        draw, "infer", "pyAgrum", partial(network.pyagrum, rows)
    )


def jobs(draw: Draw) -> Iterator[Job]:
    for rows, features in (((100, 1000), (4, 20)), ((20_000, 200_000), (20, 200))):
        for kind in KINDS:
            count = min(draw.size(*rows), {"svm": 4000, "rbm": 20_000}.get(kind, rows[1]))
            x = draw.random.random((count, draw.size(*features))).astype(draw.precision())
            yield from model_jobs(draw, kind, x)
        x = draw.rows(min(draw.size(*rows), 30_000), draw.size(*features), draw.precision())
        yield from mixture_jobs(draw, x, draw.size(4, 32))
    yield from coding_jobs(draw)
    texts = draw.texts(
        draw.size(1000, 3000), draw.size(5000, 50_000), draw.size(30, 100), draw.precision()
    )
    for kind in ("linear", "naive-bayes", "svm", "kmeans"):
        yield from model_jobs(draw, kind, texts)
    for sequences, steps in (((1, 1), (2000, 20_000)), ((200, 2000), (20, 200))):
        chain = chains.Chain(draw, draw.size(*sequences), draw.size(*steps), draw.size(2, 32))
        yield from chain_jobs(draw, chain)
    for count in (1, draw.size(50, 500)):
        yield from inference_jobs(draw, count)
    yield from forecast_jobs(draw)
