"""Starts runs through mpirun, or writes them as Slurm scripts."""

from __future__ import annotations

import json
import math
import os
import shlex
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from plan import CommandRun, WorkloadRun, placeholders_in
from records import read_record

OPEN_MPI_LAUNCHER = "mpirun -n {ranks} --map-by slot:PE={threads} --bind-to core"

AnyRun = WorkloadRun | CommandRun


@dataclass(frozen=True)
class Launch:
    """One start of plait. Its record is its output between `opening` and `closing`, so that a job
    script needs no Python."""

    record: Path
    command: list[str]
    opening: str = ""
    closing: str = ""

    @property
    def part(self) -> Path:
        return self.record.with_suffix(".part")


@dataclass(frozen=True)
class Setup:
    plait: Path
    preset: str
    commit: str
    folder: Path

    def prepare(self, run: AnyRun) -> None:
        """Makes the folders. A run replaces its own earlier record, but not another command's."""
        self.folder.mkdir(parents=True, exist_ok=True)
        if isinstance(run, WorkloadRun):
            return
        if (path := self.launch(run).record).exists():
            old = read_record(path)
            if (old.get("template"), old.get("sizes")) != (run.template, run.grown_sizes()):
                raise ValueError(f"{path} is of another command or size; give --name or --folder")
        if "run" in placeholders_in(run.template):
            (self.folder / "outputs").mkdir(exist_ok=True)

    def launch(self, run: AnyRun, repeat: int = 1) -> Launch:
        stem = f"{self.preset}-{run.name}" + (f"-{repeat}" if repeat > 1 else "")
        record = self.folder / f"{stem}.json"
        notes = {"mode": run.mode, "preset": self.preset, "commit": self.commit}
        if isinstance(run, WorkloadRun):
            flags = [word for name, value in notes.items() for word in (f"--{name}", value)]
            flags += ["--scratch", str(record.with_suffix(".h5")), "--json"]
            return Launch(record, [str(self.plait), *run.arguments(), *flags])
        words = run.arguments(self.folder / "outputs" / stem)
        header = {
            **{"kind": "command", "format_version": 1, "name": run.job, **notes},
            **{"template": run.template, "sizes": run.grown_sizes(), "growth": run.growth},
            "base_sizes": {name: vars(size) for name, size in run.sizes.items()},
            "command": words,
        }
        flags = [flag for flag in ("--time-phases", "--json") if flag not in words]
        opening = json.dumps(header).removesuffix("}") + ', "report": '
        return Launch(record, [str(self.plait), *words, *flags], opening, "}\n")


def thread_settings(run: AnyRun) -> dict[str, str]:
    return {"OMP_NUM_THREADS": str(run.threads), "OMP_PLACES": "cores", "OMP_PROC_BIND": "close"}


def run_locally(run: AnyRun, launch: Launch, launcher: str) -> Path:
    if placeholders_in([launcher]) - {"ranks", "threads"}:
        raise ValueError(f"--launcher is {launcher!r}; it can hold {{ranks}} and {{threads}}")
    prefix = shlex.split(launcher.format(ranks=run.ranks, threads=run.threads))
    environment = {**thread_settings(run), **os.environ, "OMP_NUM_THREADS": str(run.threads)}
    report = subprocess.check_output([*prefix, *launch.command], env=environment)
    launch.part.write_bytes(launch.opening.encode() + report + launch.closing.encode())
    record = read_record(launch.part)
    ranks = (record["report"]["timing"] if isinstance(run, CommandRun) else record)["ranks"]
    if ranks != run.ranks:
        raise ValueError(f"{launch.part}: ran on {ranks} of {run.ranks} ranks; check --launcher")
    return launch.part.replace(launch.record)


@dataclass(frozen=True)
class Slurm:
    cores_per_node: int
    sbatch_options: Sequence[str] = ()
    srun_options: Sequence[str] = ()

    def directives(self, run: AnyRun) -> list[str]:
        if run.threads > self.cores_per_node:
            raise ValueError(f"{run.threads} threads do not fit a node of {self.cores_per_node}")
        if not all(option.isprintable() for option in self.sbatch_options):
            raise ValueError("an --sbatch option holds a line break or another control character")
        nodes = math.ceil(run.ranks / (self.cores_per_node // run.threads))
        return [
            f"--job-name=plait-{run.name}",
            f"--nodes={nodes}",
            f"--ntasks={run.ranks}",
            f"--ntasks-per-node={math.ceil(run.ranks / nodes)}",
            f"--cpus-per-task={run.threads}",
            # Not --hint=nomultithread, which srun forbids beside --cpu-bind.
            "--threads-per-core=1",
            "--exclusive",
            *self.sbatch_options,
        ]

    def script(self, run: AnyRun, launches: Sequence[Launch]) -> str:
        """The repeats of a run share a job, and so their nodes."""
        srun = ["srun", f"--cpus-per-task={run.threads}", "--cpu-bind=cores", *self.srun_options]
        lines = [
            "#!/bin/bash",
            *(f"#SBATCH {directive}" for directive in self.directives(run)),
            "set -euo pipefail",
            *(f"export {name}={value}" for name, value in thread_settings(run).items()),
        ]
        if isinstance(run, CommandRun):
            lines.append(f"cd {shlex.quote(str(Path.cwd()))}")
        lines.append("# Some versions of srun do not inherit --cpus-per-task.")
        for launch in launches:
            steps = [f"{shlex.join(srun)} \\\n    {shlex.join(launch.command)}"]
            if launch.opening:
                steps.insert(0, shlex.join(["printf", "%s", launch.opening]))
                steps.append(shlex.join(["echo", launch.closing.strip()]))
            lines += ["{", *(f"  {step}" for step in steps), f"}} >{shlex.quote(str(launch.part))}"]
            lines.append(shlex.join(["mv", str(launch.part), str(launch.record)]))
        return "\n".join(lines) + "\n"
