"""Prints the manual's figures of model quality. It needs only Python's standard library."""

from __future__ import annotations

import argparse
import itertools
import json
import math
import resource
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Words = list[object]


@dataclass
class Runner:
    command: Path
    folder: Path

    def __call__(self, *words: object) -> Any:
        line = [str(self.command), *map(str, words), "--json"]
        done = subprocess.run(line, cwd=self.folder, capture_output=True, text=True)
        if done.returncode != 0:
            raise SystemExit(done.stderr)
        return json.loads(done.stdout)


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def densities(plait: Runner, data: Path) -> None:
    """`circuit fit` with no flag, on the training files of the twenty datasets' `datasets`."""
    for name in ("nltcs", "plants", "jester", "baudio", "dna"):
        before = cpu_seconds()
        stem = data / name / name
        fit = plait("circuit", "fit", "--data", f"{stem}.train.data", "--output", "m.h5")
        spent = cpu_seconds() - before
        test = plait("circuit", "eval", "--model", "m.h5", "--data", f"{stem}.test.data")
        chosen = f"{fit['region_graph']}, {fit['units']} units, {fit['optimizer']}"
        print(f"{name}: {test['mean_log_likelihood']:.3f} in {spent:.0f} CPU-s; {chosen}")


def read_marginals(path: Path) -> list[list[float]]:
    words = iter(path.read_text().split()[2:])
    return [list(map(float, itertools.islice(words, int(states)))) for states in words]


def uai(plait: Runner, data: Path) -> None:
    """Belief propagation on the models of `uai2014/MAR2`, against their reference marginals."""
    for schedule in ("synchronous", "automatic"):
        converged, errors = 0, []
        for model in sorted(data.glob("*.uai")):
            files = ["--model", model, "--evidence", f"{model}.evid", "--output", "m.MAR"]
            converged += plait("ml", "lbp", *files, "--schedule", schedule)["converged"]
            found = read_marginals(plait.folder / "m.MAR")
            pairs = zip(found, read_marginals(Path(f"{model}.MAR")), strict=True)
            gaps = [max(abs(p - q) for p, q in zip(*pair, strict=True)) for pair in pairs]
            errors.append(statistics.mean(gaps))
        print(f"{schedule}: {converged} of {len(errors)}, mean error {statistics.mean(errors):.4f}")


@dataclass
class Clips:
    training: Words
    validation: Words
    test: Words
    rates: tuple[float, ...]
    lambdas: tuple[float, ...]
    updates: int


def compare_couplings(plait: Runner, clips: Clips) -> None:
    """Chooses each way's settings on the validation clips, then scores three seeds on the test."""
    # Without the Muggle an update costs half, so that way may also take twice as many.
    ways: dict[str, list[tuple[int, Words]]] = {
        "Oracle only": [(factor, ["--oracle-only"]) for factor in (1, 2)],
        "coupled": [(1, ["--coupling", strength]) for strength in (0.1, 0.5)],
        "contrastive": [(1, ["--coupling", 0, "--contrast", share]) for share in (0.3, 0.6)],
    }

    def train(settings: Words, seed: int) -> None:
        plait(
            "neuro", "spm", "train", *clips.training, *settings, "--seed", seed, "--output", "m.h5"
        )

    def predict(data: Words, penalty: float) -> Any:
        return plait("neuro", "spm", "predict", "--model", "m.h5", *data, "--lambda", penalty)

    for name, variants in ways.items():
        best: tuple[float, Words, float] = (math.inf, [], 0)
        for (factor, flags), rate in itertools.product(variants, clips.rates):
            updates = factor * clips.updates
            settings = [*flags, "--learning-rate", rate, "--updates", updates]
            settings += ["--rate-half-life", updates // 3]
            train(settings, 0)
            for penalty in clips.lambdas:
                error = predict(clips.validation, penalty)["error_ratio"]
                best = (error, settings, penalty) if error < best[0] else best
        error, settings, penalty = best
        print(f"{name}: {error:.3f} on validation with", *settings, f"and --lambda {penalty}")
        for seed in (1, 2, 3):
            train(settings, seed)
            scores = predict(clips.test, penalty)
            shown = [key for key in scores if key.endswith("ratio") or key == "accuracy"]
            print(f"  seed {seed}:", *(f"{key} {scores[key]:.3f}" for key in shown), flush=True)


def scenes(plait: Runner, _: Path) -> None:
    """The Sparse Prediction Machine on the clips of `spm scenes`."""
    files: dict[str, Words] = {}
    for seed, (part, count) in enumerate({"train": 1000, "valid": 64, "test": 128}.items(), 5):
        outputs = [f"--output={part}.npy", f"--output-labels={part}_y.npy"]
        outputs.append(f"--output-regions={part}_r.npy")
        plait("neuro", "spm", "scenes", "--count", count, "--seed", seed, *outputs)
        files[part] = ["--data", f"{part}.npy", "--labels", f"{part}_y.npy"]
        held_out = ["--regions", f"{part}_r.npy", "--steps", 80]
        files[part] += ["--batch", 8, "--steps", 30] if part == "train" else held_out
    clips = Clips(
        files["train"], files["valid"], files["test"], (0.3, 0.6, 1.2), (0.1, 0.3, 1), 150
    )
    compare_couplings(plait, clips)


def video(plait: Runner, data: Path) -> None:
    """The same on the 795 frames of OpenCV's vtest.avi: 500 to train on, 100 to choose by."""
    frames: Words = ["--data", data, "--grey", "--shrink", 8]
    training = [*frames, "--rows", 500, "--atoms", 32, "--lambda", 4, "--crop", 0, "--batch", 4]
    held_out = [*frames, "--every", 2, "--steps", 50]
    validation, test = [*held_out, "--first", 500, "--rows", 600], [*held_out, "--first", 600]
    clips = Clips([*training, "--steps", 25], validation, test, (0.3, 0.6), (1, 2, 4, 8), 140)
    compare_couplings(plait, clips)


def main() -> None:
    studies = {study.__name__: study for study in (densities, uai, scenes, video)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=studies)
    parser.add_argument("data", type=Path, nargs="?", default=Path(), help="its folder or video")
    root = Path(__file__).resolve().parent.parent
    parser.add_argument("--plait", type=Path, default=root / "build/native/bin/plait")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        plait = Runner(arguments.plait.resolve(), Path(folder))
        studies[arguments.study](plait, arguments.data.resolve())


if __name__ == "__main__":
    main()
