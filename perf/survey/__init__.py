"""Calls of every kind and shape from Python, C++ and the command, beside the peers that a user
would pick. Each module has `jobs(draw)`, whose shapes come from a seed."""

from __future__ import annotations

import contextlib
import importlib
import math
import multiprocessing
import re
import sys
import time
import warnings
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

FAMILIES = {
    "linear": "Linear models",
    "predictions": "Predictions",
    "classes": "GDA, naive Bayes and SVM",
    "clusters": "k-means",
    "chains": "Chains and trees",
    "graphs": "Exact inference",
    "densities": "Mixtures and structures",
    "coding": "Sparse coding",
    "forecasts": "Forecasts",
    "programs": "From C++ and the command",
    "files": "Files and start-up",
}
# How much higher a loss may be and still count as equal.
EQUAL = 1e-3

Call = Callable[[], Any]


@dataclass(frozen=True)
class Job:
    """Each side prepares, untimed, and returns the call to time."""

    name: str
    plait: Callable[[], Call]
    peers: Mapping[str, Callable[[], Call]]
    # Of what a call returns; lower is better.
    loss: Callable[[Any], float] | None = None


@dataclass(frozen=True)
class Timed:
    """What a call returns if it has timed itself."""

    seconds: float
    value: Any = None


@dataclass(frozen=True)
class Result:
    name: str
    seconds: float
    peer: str
    peer_seconds: float
    # Whether no peer reached a lower loss.
    is_equal: bool

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


class Draw:
    """A build of Plait, and the random shapes and data of a family."""

    def __init__(self, build: Path, seed: int) -> None:
        self.build = build
        self.random = np.random.default_rng(seed)

    def size(self, low: int, high: int) -> int:
        return round(math.exp(self.random.uniform(math.log(low), math.log(high))))

    def precision(self) -> str:
        return str(self.random.choice(["float32", "float64"]))

    def rows(self, rows: int, features: int, dtype: str, condition: float = 1) -> Any:
        x = self.random.standard_normal((rows, features))
        if condition > 1:
            turn = np.linalg.qr(self.random.standard_normal((features, features)))[0]
            x = x * np.geomspace(condition**0.5, condition**-0.5, features) @ turn
        return x.astype(dtype)

    def texts(self, rows: int, features: int, entries: int, dtype: str) -> Any:
        """Sparse rows of unit length, whose words follow Zipf's law."""
        chances = np.cumsum(1 / np.arange(10, features + 10))
        words = np.searchsorted(chances, chances[-1] * self.random.random(rows * entries))
        parts = self.random.random(len(words)) + 0.5, words, np.arange(rows + 1) * entries
        x = module("scipy.sparse").csr_matrix(parts, (rows, features), dtype)
        x.sum_duplicates()
        return module("sklearn.preprocessing").normalize(x)

    def responses(self, x: Any, outputs: int = 1) -> Any:
        """[rows, outputs]: a linear rule of deviation 1, with noise."""
        scores = x @ self.random.standard_normal((x.shape[1], outputs))
        return scores / scores.std() + 0.4 * self.random.standard_normal(scores.shape)

    def labels(self, x: Any, classes: int) -> Any:
        labels = self.responses(x, classes).argmax(axis=1)
        labels[: 2 * classes] = np.arange(2 * classes) % classes
        return labels

    def file(self, name: str) -> Path:
        folder = self.build / "perf-data"
        folder.mkdir(exist_ok=True)
        return folder / f"survey-{name}"


def module(name: str) -> Any:
    """Imported only by the side that needs it."""
    return importlib.import_module(name)


def estimator(path: str, *arguments: Any, **settings: Any) -> Any:
    home, _, name = path.rpartition(".")
    return getattr(module(home), name)(*arguments, **settings)


def fitting(path: str, *data: Any, **settings: Any) -> Callable[[], Call]:
    def prepare() -> Call:
        model = estimator(path, **settings)
        return lambda: model.fit(*data)

    return prepare


def measure(
    prepare: Callable[[], Call], loss: Callable[[Any], float] | None
) -> tuple[float, float]:
    """The least seconds of the calls that fit into a third of a second, or of three short ones,
    and the loss."""
    call = prepare()
    times: list[float] = []
    began = time.perf_counter()
    while time.perf_counter() - began < (3 if len(times) < 3 else 0.3):
        # The next call may then reuse this one's memory.
        value = None
        start = time.perf_counter()
        value = call()
        times.append(value.seconds if isinstance(value, Timed) else time.perf_counter() - start)
    result = value.value if isinstance(value, Timed) else value
    return min(times), float(loss(result)) if loss else 0


def run_side(family: str, build: Path, seed: int, pattern: str, ours: bool) -> dict[str, Any]:
    sys.path.insert(0, str(build / "python"))
    warnings.simplefilter("ignore")
    if ours:
        module("plait").show_progress(None)
    results = {}
    with contextlib.redirect_stdout(sys.stderr):
        for job in module(f"survey.{family}").jobs(Draw(build, seed)):
            if re.search(pattern, f"{family}: {job.name}", re.IGNORECASE):
                sides = {"Plait": job.plait} if ours else job.peers
                results[job.name] = {name: measure(side, job.loss) for name, side in sides.items()}
    return results


def run_family(family: str, build: Path, seed: int, pattern: str = "") -> list[Result]:
    """Each side in a process of its own. A job stands against the fastest peer that is as good as
    Plait, or if none is, against the best."""
    sides = []
    for ours in (True, False):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            sides.append(pool.submit(run_side, family, build, seed, pattern, ours).result())
    results = []
    for name, peers in sides[1].items():
        seconds, loss = sides[0][name]["Plait"]
        least = min(own for _, own in peers.values())
        enough = max(loss, least) + EQUAL * abs(max(loss, least))
        peer = min((peer for peer in peers if peers[peer][1] <= enough), key=lambda p: peers[p][0])
        results.append(
            Result(name, seconds, peer, peers[peer][0], loss <= least + EQUAL * abs(least))
        )
    return results
