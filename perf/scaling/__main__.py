"""Plans, runs and reports scaling studies. docs/scaling.md explains the modes and the records."""

from __future__ import annotations

import json
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from launch import OPEN_MPI_LAUNCHER, Study, run_locally, slurm_script
from plan import DEFAULT_PROBLEMS, MODES, Problem, plan_study
from projection import Network, project
from report import of_kind, page, read_records

ROOT = Path(__file__).resolve().parents[2]
PROJECTED_PROBLEM = Problem(height=2048, width=2048, batch=64, steps=1)


def count(word: str) -> int:
    if int(word) < 1:
        raise ValueError(word)
    return int(word)


def counts(words: str) -> list[int]:
    return [count(word) for word in words.split(",")]


def positive(word: str) -> float:
    if not 0 < float(word) < float("inf"):
        raise ValueError(word)
    return float(word)


def program(arguments: Namespace, name: str) -> Path:
    path: Path = (arguments.bin or ROOT / "build" / arguments.preset / "bin").resolve() / name
    if not path.exists():
        raise ValueError(f"{path} does not exist; build the target {name} first")
    return path


def problem_of(arguments: Namespace, default: Problem) -> Problem:
    given = {name: getattr(arguments, name) for name in vars(default)}
    return replace(default, **{name: value for name, value in given.items() if value})


def write(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8")
    print(path)


def run_command(arguments: Namespace) -> None:
    base = problem_of(arguments, DEFAULT_PROBLEMS[arguments.strand])
    runs = plan_study(arguments.strand, arguments.mode, arguments.ranks, arguments.threads, base)
    describe = ["git", "-C", str(ROOT), "describe", "--always", "--dirty"]
    commit = arguments.commit or subprocess.check_output(describe, text=True).strip()
    study = Study(program(arguments, "plait"), arguments.preset, commit, arguments.folder.resolve())
    study.folder.mkdir(parents=True, exist_ok=True)
    for run in runs:
        if arguments.slurm:
            script = slurm_script(study, run, arguments.slurm, arguments.sbatch)
            write(study.result_file(run).with_suffix(".sbatch"), script)
        else:
            print(run_locally(study, run, arguments.launcher), flush=True)


def project_command(arguments: Namespace) -> None:
    runs = [
        run
        for run in of_kind(read_records([arguments.folder]), "run")
        if run["strand"] == "neuro" and run["preset"] == arguments.preset
    ]
    model = project(
        program(arguments, "plait"),
        runs,
        problem_of(arguments, PROJECTED_PROBLEM),
        Network(arguments.latency * 1e-6, arguments.bandwidth * 1e9),
        arguments.nodes,
        arguments.cores_per_node,
    )
    write(arguments.folder / f"{arguments.preset}-projection.json", json.dumps(model, indent=1))


def ladder_command(arguments: Namespace) -> None:
    flags = ["--benchmark_filter=^convolution_ladder/", "--benchmark_format=json"]
    rows = json.loads(subprocess.check_output([str(program(arguments, "bench_neuro")), *flags]))
    gflops = {row["name"].split("/")[1]: row["flops"] / 1e9 for row in rows["benchmarks"]}
    record = {"kind": "ladder", "preset": arguments.preset, "gflops": gflops}
    write(arguments.folder / f"{arguments.preset}-ladder.json", json.dumps(record, indent=1))


def report_command(arguments: Namespace) -> None:
    output = arguments.output or arguments.folders[0] / "report.html"
    write(output, page(read_records(arguments.folders)))


def make_parser() -> ArgumentParser:
    build = ArgumentParser(add_help=False)
    build.add_argument("--folder", type=Path, required=True, help="holds the study's records")
    build.add_argument("--preset", default="native", help="the build to use (default: native)")
    build.add_argument("--bin", type=Path, help="its programs (default: build/PRESET/bin)")
    sizes = ArgumentParser(add_help=False)
    for name in vars(PROJECTED_PROBLEM):
        sizes.add_argument(f"--{name}", type=count, help="of the smallest run")

    parser = ArgumentParser(prog="perf/scaling", description=__doc__)
    commands = parser.add_subparsers(required=True)

    run = commands.add_parser("run", parents=[build, sizes], help="run a study, or write its jobs")
    run.add_argument("strand", choices=DEFAULT_PROBLEMS)
    run.add_argument("--mode", choices=MODES, default="strong")
    run.add_argument("--ranks", type=counts, default=[1], help="such as 1,2,4")
    run.add_argument("--threads", type=counts, default=[1], help="per rank, such as 1,2,4")
    run.add_argument("--commit", help="what to record (default: git's)")
    run.add_argument("--launcher", default=OPEN_MPI_LAUNCHER, help="default: %(default)s")
    run.add_argument("--slurm", type=count, metavar="CORES_PER_NODE", help="write Slurm scripts")
    run.add_argument("--sbatch", action="append", default=[], help="as in --sbatch=--time=10")
    run.set_defaults(command=run_command)

    model = commands.add_parser("project", parents=[build, sizes], help="model neuro on many nodes")
    model.add_argument("--nodes", type=count, default=8192, help="default: 8192")
    model.add_argument("--cores-per-node", type=count, default=64, help="default: 64")
    model.add_argument("--latency", type=positive, default=2, help="microseconds (default: 2)")
    model.add_argument("--bandwidth", type=positive, default=10, help="GB/s a node (default: 10)")
    model.set_defaults(command=project_command)

    ladder = commands.add_parser("ladder", parents=[build], help="time the convolution in steps")
    ladder.set_defaults(command=ladder_command)

    report = commands.add_parser("report", help="write one HTML page")
    report.add_argument("folders", type=Path, nargs="+")
    report.add_argument("--output", type=Path, help="default: report.html in the first folder")
    report.set_defaults(command=report_command)
    return parser


def main() -> int:
    arguments = make_parser().parse_args()
    try:
        arguments.command(arguments)
    except (ValueError, OSError, subprocess.CalledProcessError) as error:
        print(f"perf/scaling: {error}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
