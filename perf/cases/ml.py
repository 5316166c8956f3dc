"""The six applications against scikit-learn and PGMax, and at the sizes of the OptiML paper."""

from __future__ import annotations

import importlib
import importlib.util
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, Case, Measurement, best_time, fashion_mnist, in_own_process
from numpy.typing import NDArray

PIXELS = 784
CLUSTERS = 64
ROUNDS = 50


def fashion(bench: Bench, part: str, scaled: bool = True) -> tuple[Path, Path]:
    def images() -> NDArray[np.float32]:
        return fashion_mnist(part)[0].astype(np.float32) / np.float32(255 if scaled else 1)

    return (
        bench.array_file(f"ml-{part}-{'scaled' if scaled else 'raw'}.npy", images),
        bench.array_file(f"ml-{part}-labels.npy", lambda: fashion_mnist(part)[1]),
    )


def fashion_clusters(bench: Bench) -> tuple[Path, Path]:
    data = fashion(bench, "train")[0]
    return data, bench.array_file("ml-fashion-centres.npy", lambda: np.load(data)[:CLUSTERS])


def colour_clusters(bench: Bench) -> tuple[Path, Path]:
    """A 512 × 512 photograph, and 64 of its distinct colours."""

    def pixels() -> Any:
        photograph = importlib.import_module("skimage.data").astronaut()
        return photograph.reshape(-1, 3).astype(np.float32) / 255

    def centres() -> Any:
        colours = np.unique(np.load(data), axis=0)
        return colours[np.random.default_rng(0).choice(len(colours), CLUSTERS, replace=False)]

    data = bench.array_file("ml-pixels.npy", pixels)
    return data, bench.array_file("ml-pixel-centres.npy", centres)


def estimator(package: str, name: str, **settings: object) -> Any:
    module, _, attribute = name.partition(".")
    return getattr(importlib.import_module(f"{package}.{module}"), attribute)(**settings)


def peer_kmeans(package: str, algorithm: str, data: Path, centres: Path) -> Measurement:
    x = np.load(data)
    settings = {"init": np.load(centres), "n_init": 1, "max_iter": ROUNDS, "tol": 0}
    model = estimator(
        package, "cluster.KMeans", n_clusters=CLUSTERS, algorithm=algorithm, **settings
    )
    return Measurement(best_time(lambda: model.fit(x), 2), float(model.inertia_))


def kmeans_case(
    bench: Bench, name: str, inputs: Callable[[Bench], tuple[Path, Path]], best: str, ratio: float
) -> Case:
    def plait() -> Measurement:
        data, centres = inputs(bench)
        flags = ("--data", data, "--init", centres, "--max-iter", ROUNDS, "--tol", 0)
        return bench.measure("ml", "fit", "kmeans", *flags, result="inertia")

    def peer(package: str, algorithm: str) -> Measurement:
        return in_own_process(peer_kmeans, package, algorithm, *inputs(bench))

    peers = {
        f"scikit-learn {best}": partial(peer, "sklearn", best),
        "sklearnex": partial(peer, "sklearnex", "lloyd"),
    }
    # In float the peers round near ties their own way, and 50 rounds carry that on.
    return Case(name, plait, peers, required_ratio=ratio, tolerance=1e-3)


def peer_classifier(
    package: str, name: str, settings: dict[str, object], rows: int, files: tuple[Path, ...]
) -> Measurement:
    x, y, x_test, y_test = (np.load(file) for file in files)
    model = estimator(package, name, **settings)
    slow = name == "svm.SVC" and package == "sklearn"
    seconds = best_time(lambda: model.fit(x[:rows], y[:rows]), 1 if slow else 2)
    # libsvm takes longer to predict than to fit, and sklearnex checks the accuracy already.
    return Measurement(seconds, None if slow else float(model.score(x_test, y_test)))


def classifier_sides(
    bench: Bench,
    flags: tuple[object, ...],
    name: str,
    settings: dict[str, object],
    rows: int = 60000,
    scaled: bool = True,
) -> tuple[Callable[[], Measurement], dict[str, Callable[[], Measurement]]]:
    def files() -> tuple[Path, ...]:
        return fashion(bench, "train", scaled) + fashion(bench, "t10k", scaled)

    def plait() -> Measurement:
        x, y, x_test, y_test = files()
        model = bench.file("ml-model.h5")
        inputs = ("--data", x, "--labels", y, "--rows", rows, "--output", model)
        fit = bench.measure("ml", "fit", *flags, *inputs)
        test = bench.plait("ml", "predict", "--model", model, "--data", x_test, "--labels", y_test)
        return Measurement(fit.seconds, test["accuracy"], fit.peak_bytes)

    def peer(package: str) -> Measurement:
        return in_own_process(peer_classifier, package, name, settings, rows, files())

    # sklearnex has no version of its own of the other estimators.
    packages = ("sklearn", "sklearnex") if name == "svm.SVC" else ("sklearn",)
    return plait, {package: partial(peer, package) for package in packages}


def peer_aocl(files: tuple[Path, ...]) -> Measurement:
    x, y, x_test, y_test = (np.load(file).astype(np.float32) for file in files)
    x, y = np.asfortranarray(x[:10000]), y[:10000]
    gamma = float(1 / (x.shape[1] * x.var()))
    model = importlib.import_module("aoclda.svm").SVC(C=10, kernel="rbf", gamma=gamma)
    seconds = best_time(lambda: model.fit(x, y), 2)
    return Measurement(seconds, float(np.mean(model.predict(np.asfortranarray(x_test)) == y_test)))


def peer_rbm(data: Path) -> Measurement:
    x = np.load(data)
    settings = {"n_components": 512, "batch_size": 256, "n_iter": 1, "random_state": 0}
    model = estimator("sklearn", "neural_network.BernoulliRBM", **settings)
    return Measurement(best_time(lambda: model.fit(x), 1))


def rbm_case(bench: Bench, name: str, *variant: object) -> Case:
    def plait() -> Measurement:
        flags = ("--hidden", 512, "--batch", 256, "--epochs", 1, "--quiet", *variant)
        return bench.measure("ml", "fit", "rbm", "--data", fashion(bench, "train")[0], *flags)

    peers = {"sklearn": lambda: in_own_process(peer_rbm, fashion(bench, "train")[0])}
    return Case(name, plait, peers, required_ratio=1.7, flops=10.0 * 234 * 256 * PIXELS * 512)


def peer_pgmax() -> Measurement:
    """The problem `Denoising` of benchmarks/ml/applications.cpp, timed once it is compiled."""
    jax = importlib.import_module("jax")
    fgraph, fgroup, infer, vgroup = (
        importlib.import_module(f"pgmax.{name}") for name in ("fgraph", "fgroup", "infer", "vgroup")
    )
    side, levels = 512, np.arange(5)
    v = np.arange(side * side)
    noise = 4 * (v * v % 1000003 * 2654435761 % 2**32 / 2**32 - 0.5)
    seen = (v // side // 64 + v % side // 96) % 5 + noise
    pixels = vgroup.NDVarArray(num_states=5, shape=(side * side,))
    names = pixels[:]
    pairs = [[names[i], names[i + 1]] for i in v if (i + 1) % side]
    pairs += [[names[i], names[i + side]] for i in v[:-side]]
    graph = fgraph.FactorGraph(variable_groups=pixels)
    smoothing = -np.abs(levels[:, None] - levels).astype(float)
    graph.add_factors(
        fgroup.PairwiseFactorGroup(variables_for_factors=pairs, log_potential_matrix=smoothing)
    )
    bp = infer.build_inferer(graph.bp_state, backend="bp")
    start = bp.init(evidence_updates={pixels: -((seen[:, None] - levels) ** 2) / 4})

    def run(arrays: dict[str, Any]) -> Any:
        state = replace(start, **arrays)
        return bp.run(state, num_iters=ROUNDS, damping=0.0, temperature=1.0).ftov_msgs

    # Plain arrays go in, since a compiled function does not accept PGMax's own container.
    arrays = {name: getattr(start, name) for name in ("log_potentials", "ftov_msgs", "evidence")}
    compiled = jax.jit(run).lower(arrays).compile()
    messages = []
    seconds = best_time(lambda: messages.append(jax.block_until_ready(compiled(arrays))), 1)
    end = replace(start, ftov_msgs=messages[0])
    marginals = np.asarray(infer.get_marginals(bp.get_beliefs(end))[pixels], np.float64)
    return Measurement(seconds, float((marginals**2).sum(axis=1).mean()))


def lbp_case(bench: Bench) -> Case:
    peers: dict[str, Callable[[], Measurement]]
    if importlib.util.find_spec("pgmax"):
        peers = {"PGMax": partial(in_own_process, peer_pgmax)}
    else:
        peers = {"a plain OpenMP loop": partial(bench.benchmark, "ml", "lbp_grid_plain_loop")}
    message_bytes = 4 * 512 * 511 * 5 * 4
    return Case(
        "Loopy BP, 512×512 grid, 5 states, 50 rounds",
        partial(bench.benchmark, "ml", "lbp_grid"),
        peers,
        required_ratio=3,
        bytes_read=2 * ROUNDS * message_bytes,
    )


def word_counts(bench: Bench, rows: int, words: int) -> tuple[object, ...]:
    """Made-up documents of two classes."""

    def counts() -> Any:
        generator = np.random.default_rng(0)
        rates = generator.gamma(0.3, 0.5, words) * generator.uniform(0.8, 1.2, (2, words))
        return generator.poisson(rates[np.arange(rows) % 2]).astype(np.float32)

    labels = bench.array_file(f"ml-two-classes-{rows}.npy", lambda: np.arange(rows) % 2)
    return "--data", bench.array_file(f"ml-words-{rows}x{words}.npy", counts), "--labels", labels


def bipartite_graph(bench: Bench) -> Path:
    """3,630 nodes of 8 and 6 states, and 23,768 edges of uneven degree that share a table."""
    path = bench.file("ml-bipartite.uai")
    generator = np.random.default_rng(0)
    states = [8] * 1815 + [6] * 1815
    ends = generator.integers(1815, size=23768), 1815 + generator.power(0.5, 23768) * 1815
    scopes = [f"1 {v}" for v in range(3630)] + [
        f"2 {a} {int(b)}" for a, b in zip(*ends, strict=True)
    ]
    tables = [generator.uniform(0.1, 1, size) for size in states]
    tables += [generator.uniform(0.5, 1, 48)] * 23768
    lines = ["MARKOV", "3630", " ".join(map(str, states)), str(len(scopes)), *scopes]
    lines += [f"{len(table)} " + " ".join(f"{x:.3f}" for x in table) for table in tables]
    path.write_text("\n".join(lines))
    return path


def paper_cases(bench: Bench) -> Iterator[Case]:
    """Each on all threads, with itself on one thread as the peer."""

    def binary_rows() -> Path:
        return bench.array_file(
            "ml-binary.npy", lambda: np.random.default_rng(0).random((2000, 2000)) < 0.2
        )

    def kmeans() -> tuple[object, ...]:
        data, centres = colour_clusters(bench)
        return "fit", "kmeans", "--data", data, "--init", centres, "--max-iter", ROUNDS

    rbm = ("--hidden", 2000, "--batch", 2000, "--epochs", 10, "--quiet")
    commands: dict[str, Callable[[], tuple[object, ...]]] = {
        "GDA 1,200 × 1,024": lambda: ("fit", "gda", *word_counts(bench, 1200, 1024)),
        "naive Bayes 25,000 × 1,448": lambda: (
            ("fit", "naive-bayes", *word_counts(bench, 25000, 1448))
        ),
        "k-means 262,144 × 3": kmeans,
        "SVM 800 × 1,448": lambda: (
            ("fit", "svm", "--kernel", "linear", *word_counts(bench, 800, 1448))
        ),
        "RBM 2,000 × 2,000": lambda: ("fit", "rbm", "--data", binary_rows(), *rbm),
        "LBP 3,630 nodes": lambda: ("lbp", "--model", bipartite_graph(bench), "--tol", 1e-3),
    }

    def run(command: Callable[[], tuple[object, ...]], threads: int | None) -> Measurement:
        return bench.measure("ml", *command(), threads=threads)

    for name, command in commands.items():
        one_thread = {"one thread": partial(run, command, 1)}
        yield Case(f"Paper size: {name}", partial(run, command, None), one_thread)


def cases(bench: Bench) -> Iterator[Case]:
    yield kmeans_case(bench, "k-means, Fashion-MNIST", fashion_clusters, "elkan", 2)
    yield kmeans_case(bench, "k-means, RGB pixels", colour_clusters, "lloyd", 4)

    gda = "discriminant_analysis.LinearDiscriminantAnalysis"
    yield Case(
        "GDA, Fashion-MNIST",
        *classifier_sides(bench, ("gda",), gda, {"solver": "lsqr"}),
        required_ratio=3,
        flops=60000.0 * PIXELS * PIXELS,
        tolerance=2e-3,
    )
    yield Case(
        "Naive Bayes, Fashion-MNIST",
        *classifier_sides(bench, ("naive-bayes",), "naive_bayes.MultinomialNB", {}, scaled=False),
        required_ratio=4,
        bytes_read=60000 * PIXELS * 4,
        tolerance=1e-3,
    )
    yield Case(
        "SVM, RBF, 10,000 rows of Fashion-MNIST",
        *classifier_sides(bench, ("svm", "--C", 10), "svm.SVC", {"C": 10}, rows=10000),
        required_ratio=1.5,
        tolerance=1e-3,
    )
    yield Case(
        "SVM, RBF, 10,000 rows of Fashion-MNIST, against AOCL",
        classifier_sides(bench, ("svm", "--C", 10), "svm.SVC", {}, rows=10000)[0],
        {
            "aoclda": lambda: in_own_process(
                peer_aocl, fashion(bench, "train") + fashion(bench, "t10k")
            )
        },
        required_ratio=3,
        tolerance=1e-3,
    )
    yield rbm_case(bench, "RBM 784×512, one epoch, CD-1")
    yield rbm_case(bench, "RBM 784×512, one epoch, persistent", "--persistent", "--momentum", 0)
    in_bf16 = rbm_case(bench, "RBM 784×512, one epoch, bf16", "--multiply", "bf16")
    yield replace(in_bf16, peers={}, required_ratio=None)
    yield lbp_case(bench)
    yield from paper_cases(bench)
