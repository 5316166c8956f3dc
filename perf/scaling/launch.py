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
from records import FORMAT_VERSION, measurement_of, read_record

OPEN_MPI_LAUNCHER = "mpirun -n {ranks} --map-by slot:PE={threads} --bind-to core"

AnyRun = WorkloadRun | CommandRun


@dataclass(frozen=True)
class Launch:
    """One start. Plait's record is its output between `opening` and `closing`, so that a job script
    needs no Python."""

    record: Path
    command: list[str]
    opening: str = ""
    closing: str = ""

    @property
    def part(self) -> Path:
        return self.record.with_suffix(".part")

    def plait_lines(self, launcher: Sequence[str]) -> list[str]:
        steps = [f"{shlex.join(launcher)} \\\n    {shlex.join(self.command)}"]
        if self.opening:
            steps.insert(0, shlex.join(["printf", "%s", self.opening]))
            steps.append(shlex.join(["echo", self.closing.strip()]))
        return ["{", *(f"  {step}" for step in steps), f"}} >{shlex.quote(str(self.part))}"]

    def program_lines(self, launcher: Sequence[str], nodes: int, cpus: int) -> list[str]:
        """Bash that times a program from outside, and adds what it may have reported itself."""
        timing = self.record.with_suffix(".timing")
        words = [*launcher, "env", f"PLAIT_TIMING_FILE={timing}", *self.command]
        log, part = shlex.quote(str(self.record.with_suffix(".log"))), shlex.quote(str(self.part))
        opening = f'{self.opening}"nodes": {nodes}, "cpus": {cpus}, "outside": '
        outside = """'{"host": "%s", "started": %s, "ended": %s}, "timing": '"""
        return [
            shlex.join(["rm", "-f", str(timing)]),
            "started=$(date +%s.%N)",
            f"{shlex.join(words)} >{log}",
            "ended=$(date +%s.%N)",
            "{",
            f"  {shlex.join(['printf', '%s', opening])}",
            f'  printf {outside} "$HOSTNAME" "$started" "$ended"',
            f"  {shlex.join(['cat', str(timing)])} 2>/dev/null || printf null",
            "  echo '}'",
            f"}} >{part}",
            shlex.join(["rm", "-f", str(timing)]),
        ]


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
            **{"kind": "command", "format_version": FORMAT_VERSION, "name": run.job, **notes},
            **{"template": run.template, "sizes": run.grown_sizes(), "growth": run.growth},
            "base_sizes": {name: vars(size) for name, size in run.sizes.items()},
            "command": words,
        }
        if run.is_program:
            header |= {"kind": "program", "ranks": run.ranks, "threads": run.threads}
            return Launch(record, words, json.dumps(header).removesuffix("}") + ", ")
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
    if isinstance(run, CommandRun) and run.is_program:
        script = "\n".join(launch.program_lines(prefix, 1, len(os.sched_getaffinity(0))))
        if status := subprocess.run(["bash", "-e", "-c", script], env=environment).returncode:
            raise subprocess.CalledProcessError(status, [*prefix, *launch.command])
    else:
        report = subprocess.check_output([*prefix, *launch.command], env=environment)
        launch.part.write_bytes(launch.opening.encode() + report + launch.closing.encode())
    ranks = measurement_of(read_record(launch.part)).ranks
    if ranks != run.ranks:
        raise ValueError(f"{launch.part}: ran on {ranks} of {run.ranks} ranks; check --launcher")
    return launch.part.replace(launch.record)


@dataclass(frozen=True)
class Slurm:
    cores_per_node: int
    sbatch_options: Sequence[str] = ()
    srun_options: Sequence[str] = ()

    def nodes(self, run: AnyRun) -> int:
        return math.ceil(run.ranks / (self.cores_per_node // run.threads))

    def directives(self, run: AnyRun) -> list[str]:
        if run.threads > self.cores_per_node:
            raise ValueError(f"{run.threads} threads do not fit a node of {self.cores_per_node}")
        if not all(option.isprintable() for option in self.sbatch_options):
            raise ValueError("an --sbatch option holds a line break or another control character")
        nodes = self.nodes(run)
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
            if isinstance(run, CommandRun) and run.is_program:
                nodes = self.nodes(run)
                lines += launch.program_lines(srun, nodes, nodes * self.cores_per_node)
            else:
                lines += launch.plait_lines(srun)
            lines.append(shlex.join(["mv", str(launch.part), str(launch.record)]))
        return "\n".join(lines) + "\n"
