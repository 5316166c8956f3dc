"""Prints speed against error for best-effort k-means and the relaxed SVM."""

from __future__ import annotations

import argparse
import importlib
import os
from pathlib import Path
from typing import Any

import numpy as np
from cases.ml import colour_clusters, fashion, fashion_clusters
from harness import Bench


def fastest(bench: Bench, repeats: int, *arguments: object) -> dict[str, Any]:
    runs = [bench.plait("ml", "fit", *arguments) for _ in range(repeats)]
    return min(runs, key=lambda report: report["seconds"])


def best_effort(bench: Bench, repeats: int, name: str, data: Path, start: Path) -> None:
    model = bench.file("ml-model.h5")

    def fit(*flags: object) -> dict[str, Any]:
        inputs = ("--data", data, "--init", start, "--max-iter", 1000, "--output", model)
        report = fastest(bench, repeats, "kmeans", *inputs, *flags)
        with importlib.import_module("h5py").File(model) as file:
            return {**report, "centres": file["centres"][:]}

    plain, exact = fit("--no-bounds"), fit()
    print(f"\n{name}, k = 64, to convergence\n")
    print("| Run | Rounds | Time | × plain Lloyd | × exact | Skipped | Centre error | Inertia |")
    print("|---|---|---|---|---|---|---|---|")
    runs = {"plain Lloyd": plain, "exact, with bounds": exact}
    runs |= {f"best effort, N = {n}": fit("--best-effort", n) for n in (40, 10, 3, 1)}
    for label, run in runs.items():
        shifts = np.linalg.norm(run["centres"] - exact["centres"], axis=1)
        error = np.mean(shifts / np.linalg.norm(exact["centres"], axis=1))
        print(
            f"| {label} | {run['iterations']} | {run['seconds']:.3f} s "
            f"| {plain['seconds'] / run['seconds']:.1f} | {exact['seconds'] / run['seconds']:.1f} "
            f"| {run['skipped_share']:.0%} | {error:.1%} "
            f"| {run['inertia'] / exact['inertia'] - 1:+.2%} |"
        )


def relaxed(bench: Bench, repeats: int, name: str, x: Path, x_test: Path, *flags: object) -> None:
    model = bench.file("ml-model.h5")
    inputs = ("--data", x, "--labels", fashion(bench, "train")[1], "--output", model)
    test = ("--model", model, "--data", x_test, "--labels", fashion(bench, "t10k")[1])
    print(f"\n{name}\n\n| Working sets | SMO steps | Time | × exact | Test accuracy |")
    print("|---|---|---|---|---|")
    times = []
    for sets in (1, 2, 4):
        run = fastest(bench, repeats, "svm", *inputs, *flags, "--relaxed", sets)
        times.append(run["seconds"])
        print(
            f"| {sets} | {run['iterations']} | {times[-1]:.3f} s | {times[0] / times[-1]:.2f} "
            f"| {bench.plait('ml', 'predict', *test)['accuracy']:.4f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--preset", default="native")
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    build = Path(__file__).resolve().parent.parent / "build" / arguments.preset
    bench = Bench(build, len(os.sched_getaffinity(0)))
    repeats = arguments.repeats

    best_effort(bench, repeats, "262,144 RGB pixels", *colour_clusters(bench))
    best_effort(bench, repeats, "Fashion-MNIST", *fashion_clusters(bench))
    images = fashion(bench, "train")[0], fashion(bench, "t10k")[0]
    relaxed(bench, repeats, "RBF SVM, 10,000 images", *images, "--rows", 10000, "--C", 10)
    linear = ("--rows", 3000, "--kernel", "linear")
    relaxed(bench, repeats, "Linear SVM, 3,000 images", *images, *linear)


if __name__ == "__main__":
    main()
