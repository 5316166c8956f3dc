"""Exact inference on the models of `uai2014/MAR2`: against their reference answers, and beside
pyAgrum's junction tree. Prints a line for each model, and the manual's figures."""

from __future__ import annotations

import argparse
import importlib
import json
import multiprocessing
import os
import resource
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from itertools import islice
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from model_quality import read_marginals

MOST_BYTES = 8 << 30


@dataclass(frozen=True)
class Answer:
    exact: bool
    seconds: float
    peak_bytes: int
    marginals: list[list[float]]


def largest_gap(ours: list[list[float]], theirs: list[list[float]]) -> float:
    pairs = zip(ours, theirs, strict=True)
    return max(abs(p - q) for pair in pairs for p, q in zip(*pair, strict=True))


def run_plait(command: Path, model: Path) -> Answer:
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "m.MAR")
        files = [f"--model={model}", f"--evidence={model}.evid", f"--output={output}"]
        with subprocess.Popen(
            [command, "ml", "infer", *files, "--json"], stdout=subprocess.PIPE
        ) as child:
            assert child.stdout
            report = json.load(child.stdout)
            peak = os.wait4(child.pid, 0)[2].ru_maxrss << 10
        return Answer(report["exact"], report["seconds"], peak, read_marginals(output))


def run_peer(model: Path, reply: Connection) -> None:
    """Says when it starts its clock, and then sends its answer."""
    resource.setrlimit(resource.RLIMIT_AS, (MOST_BYTES, MOST_BYTES))
    gum = importlib.import_module("pyagrum")
    gum.setNumberOfThreads(len(os.sched_getaffinity(0)))
    words = iter(model.read_text().split()[1:])

    def counted() -> list[str]:
        return list(islice(words, int(next(words))))

    field, states = gum.MarkovRandomField(), counted()
    for variable, count in enumerate(states):
        field.add(gum.RangeVariable(str(variable), "", 0, int(count) - 1))
    factors: dict[frozenset[str], Any] = {}
    for scope in [counted() for _ in range(int(next(words)))]:
        # Its first variable runs fastest, and a scope has one factor.
        table = gum.Tensor()
        for name in reversed(scope):
            table.add(field.variable(name))
        table.fillWith(list(map(float, counted())))
        key = frozenset(scope)
        factors[key] = factors[key] * table if key in factors else table
    field.beginTopologyTransformation()
    for table in factors.values():
        field.addFactor(table)
    field.endTopologyTransformation()
    seen = Path(f"{model}.evid").read_text().split()
    seen = seen[2 - len(seen) % 2 :]
    reply.send(None)
    start = time.perf_counter()
    engine = gum.ShaferShenoyMRFInference(field)
    engine.setEvidence(dict(zip(seen[::2], map(int, seen[1::2]), strict=True)))
    engine.makeInference()
    marginals = [engine.posterior(variable).tolist() for variable in range(len(states))]
    reply.send(Answer(True, time.perf_counter() - start, 0, marginals))


def peer_within(model: Path, seconds: float) -> Answer | None:
    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.Process(target=run_peer, args=(model, theirs))
    child.start()
    theirs.close()
    try:
        ours.recv()
        return ours.recv() if ours.poll(seconds) else None
    except EOFError:
        return None
    finally:
        child.kill()
        child.join()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of the models")
    parser.add_argument("--models", default="*", help="a pattern for their names")
    parser.add_argument("--peer-seconds", type=float, default=60, help="its limit; 0 leaves it out")
    root = Path(__file__).resolve().parent.parent
    parser.add_argument("--plait", type=Path, default=root / "build/native/bin/plait")
    arguments = parser.parse_args()
    models = sorted(arguments.data.glob(f"{arguments.models}.uai"))
    exact, gaps, ratios = [], [], []
    for model in models:
        ours, reference = run_plait(arguments.plait, model), read_marginals(Path(f"{model}.MAR"))
        gap = largest_gap(ours.marginals, reference)
        line = f"{model.stem}: {'exact' if ours.exact else 'propagated'}, {ours.seconds:.3f} s"
        line += f", {ours.peak_bytes / 2**30:.2f} GiB, off by {gap:.0e}"
        if ours.exact:
            exact.append(ours)
            gaps.append(gap)
            if arguments.peer_seconds and (peer := peer_within(model, arguments.peer_seconds)):
                ratios.append(peer.seconds / ours.seconds)
                apart = largest_gap(ours.marginals, peer.marginals)
                line += f"; pyAgrum takes {ratios[-1]:.1f}× as long, and differs by {apart:.0e}"
        print(line, flush=True)
    print(
        f"{len(exact)} of {len(models)} exact, {sum(gap < 1e-6 for gap in gaps)} as the reference;",
        f"{statistics.median(answer.seconds for answer in exact):.3f} s in the median,",
        f"at most {max(answer.seconds for answer in exact):.1f} s",
        f"and {max(answer.peak_bytes for answer in exact) / 2**30:.1f} GiB",
    )
    if ratios:
        print(
            f"pyAgrum finishes {len(ratios)}, and takes {statistics.geometric_mean(ratios):.1f}×",
            f"as long in the geometric mean, and at least {min(ratios):.1f}×",
        )


if __name__ == "__main__":
    main()
