"""Starts runs through mpirun, or writes them as Slurm scripts."""

from __future__ import annotations

import math
import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from plan import Run

OPEN_MPI_LAUNCHER = "mpirun -n {ranks} --map-by slot:PE={threads} --bind-to core"


@dataclass(frozen=True)
class Study:
    plait: Path
    preset: str
    commit: str
    folder: Path

    def result_file(self, run: Run) -> Path:
        return self.folder / f"{self.preset}-{run.name}.json"

    def command(self, run: Run) -> list[str]:
        notes = ["--mode", run.mode, "--preset", self.preset, "--commit", self.commit]
        scratch = ["--scratch", str(self.result_file(run).with_suffix(".h5"))]
        return [str(self.plait), *run.arguments(), *notes, *scratch, "--json"]


def thread_settings(run: Run) -> dict[str, str]:
    return {"OMP_NUM_THREADS": str(run.threads), "OMP_PLACES": "cores", "OMP_PROC_BIND": "close"}


def run_locally(study: Study, run: Run, launcher: str) -> Path:
    prefix = shlex.split(launcher.format(ranks=run.ranks, threads=run.threads))
    environment = {**thread_settings(run), **os.environ, "OMP_NUM_THREADS": str(run.threads)}
    report = subprocess.check_output([*prefix, *study.command(run)], env=environment, text=True)
    path = study.result_file(run)
    path.with_suffix(".part").write_text(report)
    return path.with_suffix(".part").replace(path)


def slurm_script(study: Study, run: Run, cores_per_node: int, options: Sequence[str]) -> str:
    if run.threads > cores_per_node:
        raise ValueError(f"{run.threads} threads do not fit a node of {cores_per_node} cores")
    if any("\n" in option for option in options):
        raise ValueError("an --sbatch option holds a line break")
    nodes = math.ceil(run.ranks / (cores_per_node // run.threads))
    directives = [
        f"--job-name=plait-{run.name}",
        f"--nodes={nodes}",
        f"--ntasks={run.ranks}",
        f"--ntasks-per-node={math.ceil(run.ranks / nodes)}",
        f"--cpus-per-task={run.threads}",
        # Not --hint=nomultithread, which srun forbids beside --cpu-bind.
        "--threads-per-core=1",
        "--exclusive",
        *options,
    ]
    result = study.result_file(run)
    part = shlex.quote(str(result.with_suffix(".part")))
    lines = [
        "#!/bin/bash",
        *(f"#SBATCH {directive}" for directive in directives),
        "set -euo pipefail",
        *(f"export {name}={value}" for name, value in thread_settings(run).items()),
        "# Some versions of srun do not inherit --cpus-per-task.",
        f"srun --cpus-per-task={run.threads} --cpu-bind=cores \\",
        f"  {shlex.join(study.command(run))} >{part}",
        f"mv {part} {shlex.quote(str(result))}",
    ]
    return "\n".join(lines) + "\n"
