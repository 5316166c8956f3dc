"""The commands of plait-scaling and their flags."""

from __future__ import annotations

import json
import re
import shlex
import shutil
import subprocess
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import plan
from installation import Installation
from launch import OPEN_MPI_LAUNCHER, AnyRun, Setup, Slurm, run_locally
from plan import DEFAULT_PROBLEMS, Problem, Size
from projection import Job, Network, project
from records import of_kind, read_records
from report import write_report

HERE = Installation()
# Each has work for 8,192 nodes.
PROJECTED_PROBLEMS = {
    "neuro": Problem(height=2048, width=2048, batch=64, steps=1),
    "circuit": Problem(height=28, width=28, batch=2**20, steps=100),
    "kmeans": Problem(height=28, width=28, batch=2**30, steps=20),
}
SIZE_FLAGS = tuple(vars(DEFAULT_PROBLEMS["neuro"]))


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


def factor(word: str) -> float:
    if positive(word) < 1:
        raise ValueError(word)
    return float(word)


def job_name(word: str) -> str:
    """It goes into the names of files and into an #SBATCH line, which has no quoting."""
    if not re.fullmatch(r"\w[\w.+-]*", word):
        raise ArgumentTypeError(f"got {word!r}; expected letters, digits and . + - _")
    return word


def size(word: str) -> tuple[str, Size]:
    match = re.fullmatch(r"([A-Za-z_]\w*)=([1-9]\d*)(?::(\d(?:\.\d+|/[1-9])?))?", word)
    if not match:
        raise ArgumentTypeError(f"got {word!r}; expected the form rows=1000 or side=512:1/2")
    if match[1] in plan.PLACEHOLDERS:
        raise ArgumentTypeError(f"{{{match[1]}}} has a value already; choose another name")
    return match[1], Size(int(match[2]), float(Fraction(match[3] or 1)))


def program(arguments: Namespace, name: str) -> Path:
    path: Path = (arguments.bin or HERE.programs(arguments.preset)).resolve() / name
    if not path.exists():
        raise ValueError(f"{path} does not exist; build the target {name} first, or give --bin")
    return path


def problem_of(arguments: Namespace, default: Problem) -> Problem:
    given = {name: getattr(arguments, name) for name in SIZE_FLAGS}
    return replace(default, **{name: value for name, value in given.items() if value})


def split_of(arguments: Namespace, strand: str) -> str:
    if arguments.split and strand != "circuit":
        raise ValueError(f"--split is for circuit, not for {strand}")
    return str(arguments.split or "auto")


def write(path: Path, content: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content, encoding="utf-8", errors="surrogateescape")
    print(path)


def planned_runs(arguments: Namespace) -> Sequence[AnyRun]:
    words, layout = arguments.job, (arguments.mode, arguments.ranks, arguments.threads)
    if len(words) == 1 and words[0] in DEFAULT_PROBLEMS:
        if arguments.size or arguments.name:
            raise ValueError("--size and --name are for a command line, not for a workload")
        base = problem_of(arguments, DEFAULT_PROBLEMS[words[0]])
        return plan.plan_workload(words[0], *layout, base, split_of(arguments, words[0]))
    if given := [name for name in (*SIZE_FLAGS, "split") if getattr(arguments, name)]:
        raise ValueError(f"--{given[0]} is for a workload; a command's own flags follow the --")
    if Path(words[0]).name == "plait":
        if "/" in words[0]:
            arguments.bin = Path(words[0]).parent
        words = words[1:]
    elif words[0] not in plan.SUBCOMMANDS and shutil.which(words[0]):
        return plan.plan_command(words, arguments.name, *layout, dict(arguments.size), True)
    elif "/" in words[0]:
        raise ValueError(f"{words[0]} is not a program that can be run")
    if len(words) == 1 and words[0] not in ("demo", "info", "ceilings"):
        raise ValueError(
            f"got {words[0]!r}; expected one of {', '.join(DEFAULT_PROBLEMS)}, "
            "or -- and a command line, without quotes around it"
        )
    return plan.plan_command(words, arguments.name, *layout, dict(arguments.size))


def run_command(arguments: Namespace) -> None:
    runs = planned_runs(arguments)
    is_program = isinstance(runs[0], plan.CommandRun) and runs[0].is_program
    plait = Path() if is_program else program(arguments, "plait")
    commit = arguments.commit or ("unknown" if is_program else HERE.commit(plait.parent))
    setup = Setup(plait, arguments.preset, commit, arguments.folder.resolve())
    for run in runs:
        setup.prepare(run)
    repeats = range(1, arguments.repeats + 1)
    if arguments.slurm:
        slurm = Slurm(arguments.slurm, arguments.sbatch, arguments.srun)
        for run in runs:
            launches = [setup.launch(run, repeat) for repeat in repeats]
            write(launches[0].record.with_suffix(".sbatch"), slurm.script(run, launches))
        return
    # Round by round, so that a busy spell of the machine shows as spread and not as scaling.
    for repeat in repeats:
        for run in runs:
            print(run_locally(run, setup.launch(run, repeat), arguments.launcher), flush=True)


def project_command(arguments: Namespace) -> None:
    strand, preset = arguments.strand, arguments.preset
    job = Job(
        strand, problem_of(arguments, PROJECTED_PROBLEMS[strand]), split_of(arguments, strand)
    )
    runs = of_kind(read_records([arguments.folder]), "run")
    runs = [run for run in runs if run["strand"] == strand and run["preset"] == preset]
    if not (runs := [run for run in runs if not run.get("oversubscribed")]):
        raise ValueError(
            f"{arguments.folder} holds no run of {strand} by {preset}, with a core for each "
            "thread, to take a core's speed from"
        )
    latency, bandwidth = arguments.latency * 1e-6, arguments.bandwidth * 1e9
    network = Network(latency, bandwidth, arguments.contention, arguments.eager_limit)
    plait = program(arguments, "plait")
    model = project(plait, runs, job, network, arguments.nodes, arguments.cores_per_node)
    name = preset if strand == "neuro" else f"{preset}-{plan.job_name(strand, job.split)}"
    write(arguments.folder / f"{name}-projection.json", json.dumps(model, indent=1))


def ladder_command(arguments: Namespace) -> None:
    flags = ["--benchmark_filter=^convolution_ladder/", "--benchmark_format=json"]
    rows = json.loads(subprocess.check_output([str(program(arguments, "bench_neuro")), *flags]))
    gflops = {row["name"].split("/")[1]: row["flops"] / 1e9 for row in rows["benchmarks"]}
    record = {"kind": "ladder", "preset": arguments.preset, "gflops": gflops}
    write(arguments.folder / f"{arguments.preset}-ladder.json", json.dumps(record, indent=1))


def report_command(arguments: Namespace) -> None:
    output = arguments.output or arguments.folders[0] / "report.html"
    if output.suffix == ".json":
        raise ValueError(f"--output is {output}, the name of a record; expected a page.html")
    write_report(read_records(arguments.folders), output, arguments.cores, arguments.times)
    print(output)


def add_run_flags(run: ArgumentParser) -> None:
    run.add_argument("job", nargs="+", help="neuro, circuit or kmeans; or -- and a command line")
    run.add_argument("--mode", choices=plan.MODES, default="strong")
    run.add_argument("--ranks", type=counts, default=[1], help="such as 1,2,4")
    run.add_argument("--threads", type=counts, default=[1], help="per rank, such as 1,2,4")
    run.add_argument("--repeats", type=count, default=1, help="of each run (default: 1)")
    run.add_argument(
        "--size",
        type=size,
        action="append",
        default=[],
        metavar="NAME=N[:POWER]",
        help="the command's {NAME} in the smallest run; in weak mode it grows as cores^POWER",
    )
    run.add_argument("--name", type=job_name, help="of a command's study (default: its words)")
    run.add_argument("--commit", help="what to record (default: the build's)")
    run.add_argument("--launcher", default=OPEN_MPI_LAUNCHER, help="default: %(default)s")
    run.add_argument("--slurm", type=count, metavar="CORES_PER_NODE", help="write Slurm scripts")
    run.add_argument("--sbatch", action="append", default=[], help="as in --sbatch=--time=10")
    run.add_argument("--srun", action="append", default=[], help="as in --srun=--mpi=pmix")


def add_project_flags(model: ArgumentParser) -> None:
    model.add_argument("strand", nargs="?", choices=PROJECTED_PROBLEMS, default="neuro")
    model.add_argument("--nodes", type=count, default=8192, help="default: 8192")
    model.add_argument("--cores-per-node", type=count, default=64, help="default: 64")
    model.add_argument("--latency", type=positive, default=2, help="microseconds (default: 2)")
    model.add_argument("--bandwidth", type=positive, default=10, help="GB/s a node (default: 10)")
    model.add_argument(
        "--contention", type=factor, default=2, help="times slower at the high end (default: 2)"
    )
    model.add_argument("--eager-limit", type=count, help="bytes, only for MPI over TCP: 65536")


def make_parser() -> ArgumentParser:
    build = ArgumentParser(add_help=False)
    build.add_argument("--folder", type=Path, required=True, help="holds the study's records")
    build.add_argument("--preset", default=HERE.preset(), help="the build (default: %(default)s)")
    build.add_argument("--bin", type=Path, help="its programs, if they are elsewhere")
    sizes = ArgumentParser(add_help=False)
    for name in SIZE_FLAGS:
        sizes.add_argument(f"--{name}", type=count, help="of a workload's smallest run")
    sizes.add_argument("--split", choices=plan.SPLITS, help="of the workload circuit")

    parser = ArgumentParser(prog="plait-scaling", description="Scaling studies of plait.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    run = commands.add_parser("run", parents=[build, sizes], help="run a study, or write its jobs")
    add_run_flags(run)
    run.set_defaults(command=run_command)

    model = commands.add_parser("project", parents=[build, sizes], help="model many nodes")
    add_project_flags(model)
    model.set_defaults(command=project_command)

    ladder = commands.add_parser("ladder", parents=[build], help="time the convolution in steps")
    ladder.set_defaults(command=ladder_command)

    report = commands.add_parser("report", help="write a page, with CSV tables and figures")
    report.add_argument("folders", type=Path, nargs="+")
    report.add_argument("--output", type=Path, help="default: report.html in the first folder")
    report.add_argument("--cores", type=count, help="to estimate for (default: the most measured)")
    report.add_argument("--times", type=positive, default=1, help="as long as the job (default: 1)")
    report.set_defaults(command=report_command)
    return parser


def main() -> int:
    arguments = make_parser().parse_args()
    try:
        arguments.command(arguments)
    except subprocess.CalledProcessError as error:
        failed = f"{shlex.join(error.cmd)} ended with status {error.returncode}"
        print(f"plait-scaling: {failed}", file=sys.stderr)
        return 2
    except (ValueError, OSError) as error:
        print(f"plait-scaling: {error}", file=sys.stderr)
        return 2
    return 0
