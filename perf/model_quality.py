"""Prints the manual's figures of model quality. It needs only Python's standard library."""

from __future__ import annotations

import argparse
import itertools
import json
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


def compare_rules(plait: Runner, training: Words, test: Words) -> None:
    """With no flag, and with each other rule of learning."""
    for rule in [], ["--oracle-only"], ["--coupling", 0.5]:
        model = plait("neuro", "spm", "train", *training, *rule, "--output", "m.h5")
        scores = plait("neuro", "spm", "predict", "--model", "m.h5", *test)
        scores |= {key: model[key] for key in ("shrink", "forecast_lambda")}
        shown = [key for key in scores if key.endswith(("ratio", "accuracy", "shrink", "lambda"))]
        print(*rule or ["defaults"], *(f"{key} {scores[key]:.3f}" for key in shown), flush=True)


def scenes(plait: Runner, _: Path) -> None:
    """The Sparse Prediction Machine on the clips of `spm scenes`."""
    files: dict[str, Words] = {}
    for part, count, seed in ("train", 1000, 5), ("test", 128, 7):
        outputs = [f"--output={part}.npy", f"--output-labels={part}_y.npy"]
        outputs.append(f"--output-regions={part}_r.npy")
        plait("neuro", "spm", "scenes", "--count", count, "--seed", seed, *outputs)
        files[part] = ["--data", f"{part}.npy", "--labels", f"{part}_y.npy"]
    compare_rules(plait, files["train"], [*files["test"], "--regions", "test_r.npy"])


def video(plait: Runner, data: Path) -> None:
    """The same on the 795 frames of OpenCV's vtest.avi, of which it trains on 600."""
    compare_rules(plait, ["--data", data, "--rows", 600], ["--data", data, "--first", 600])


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
