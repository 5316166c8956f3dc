"""Holds the projection of plait-scaling against real runs over a slow network.

Two ranks run in network namespaces of their own, and MPI goes over TCP on a link between them that
is slowed to each rate in turn. The model learns a core's speed from runs on one rank, so it sees
nothing of the runs that it predicts. Needs root, iproute2, Open MPI and two cores.
"""

from __future__ import annotations

import json
import os
import shlex
import signal
import statistics
import subprocess
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

SCALING = Path(__file__).resolve().parent / "scaling"
# Sizes at which the link takes from a small part of the time to most of it.
CASES = {
    "neuro": "neuro --height=128 --width=128 --batch=1 --steps=24",
    "kmeans": "kmeans --batch=40000 --steps=20",
    "circuit-rows": "circuit --split=rows --height=8 --width=8 --batch=1024 --steps=5",
    "circuit-model": "circuit --split=model --height=16 --width=16 --batch=256 --steps=8",
}
SUBNET = "10.0.0"
# Of a full Ethernet frame, which is what tc counts, TCP carries this share.
PAYLOAD = 1448 / 1514
# Assumed, for MPI over TCP between two cores. It is at most 3% of a prediction.
LATENCY_MICROSECONDS = 20
# Open MPI's btl_tcp_eager_limit, which stays at this default.
EAGER_LIMIT = 65536
TOLERANCE = 0.25


def call(*words: object) -> None:
    subprocess.run([str(word) for word in words], check=True, stdout=subprocess.DEVNULL)


@contextmanager
def linked_namespaces() -> Iterator[str]:
    """Yields their name, to which a rank adds its number. They have no route to anywhere else."""
    name = f"plait-{os.getpid()}-"
    with ExitStack() as made:
        for rank in (0, 1):
            call("ip", "netns", "add", f"{name}{rank}")
            made.callback(call, "ip", "netns", "delete", f"{name}{rank}")
        peer = ["peer", "name", "wire", "netns", f"{name}1"]
        call("ip", "-n", f"{name}0", "link", "add", "name", "wire", "type", "veth", *peer)
        for rank in (0, 1):
            ip = ["ip", "-n", f"{name}{rank}"]
            call(*ip, "address", "add", f"{SUBNET}.{rank + 1}/24", "dev", "wire")
            call(*ip, "link", "set", "dev", "wire", "up")
            call(*ip, "link", "set", "dev", "lo", "up")
        yield name


def slow_down(name: str, megabits: int) -> None:
    """The bucket holds a quarter of a millisecond, so that an idle link saves up little."""
    bucket = ["tbf", "rate", f"{megabits}mbit", "burst", max(4000, 32 * megabits), "limit", "8mb"]
    for rank in (0, 1):
        call("tc", "-n", f"{name}{rank}", "qdisc", "replace", "dev", "wire", "root", *bucket)


def launcher(name: str) -> str:
    """mpirun stays in the first namespace, so the second rank must reach it over the link too."""
    settings = ["PMIX_MCA_ptl_tcp_if_include=wire", "PMIX_MCA_ptl_tcp_remote_connections=1"]
    tcp = ["--mca", "pml", "ob1", "--mca", "btl", "tcp,self", "--mca", "btl_tcp_if_include", "wire"]
    enter = ["sh", "-c", f'exec ip netns exec {name}$OMPI_COMM_WORLD_RANK "$@"', "rank"]
    mpirun = ["mpirun", "-n", "2", "--bind-to", "core", *tcp, *enter]
    return shlex.join(["ip", "netns", "exec", f"{name}0", "env", *settings, *mpirun])


def check(case: str, name: str, arguments: Namespace, work: Path) -> Iterator[float]:
    """Prints a row for each rate, and yields its relative error."""

    def scaling(command: str, folder: Path, *flags: str) -> None:
        build = [f"--preset={arguments.preset}", f"--folder={folder}"]
        call(sys.executable, SCALING, command, *CASES[case].split(), *build, *flags)

    repeats = f"--repeats={arguments.repeats}"
    scaling("run", work / "alone", repeats)
    for megabits in arguments.rates:
        link = [f"--latency={LATENCY_MICROSECONDS}", f"--bandwidth={megabits * PAYLOAD / 8000}"]
        link.append(f"--eager-limit={EAGER_LIMIT}")
        scaling("project", work / "alone", "--nodes=2", "--cores-per-node=1", *link)
        [projection] = (work / "alone").glob("*-projection.json")
        model = json.loads(projection.read_bytes())["points"][-1]

        slow_down(name, megabits)
        folder = work / str(megabits)
        scaling("run", folder, repeats, "--ranks=2", f"--launcher={launcher(name)}")
        times = sorted(json.loads(path.read_bytes())["seconds"] for path in folder.glob("*.json"))
        measured = statistics.median(times)
        error = model["seconds"] / measured - 1
        print(
            f"| {case} | {megabits} | {measured:.3f} ({times[0]:.3f} to {times[-1]:.3f}) | "
            f"{model['seconds']:.3f} ({model['low']:.3f} to {model['high']:.3f}) | {error:+.0%} |",
            flush=True,
        )
        yield error


def rates(words: str) -> Sequence[int]:
    return [int(word) for word in words.split(",")]


def main() -> int:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--case", action="append", choices=CASES, help="default: all")
    parser.add_argument("--rates", type=rates, default="100,400,1600", help="in Mbit/s")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--preset", default="native")
    arguments = parser.parse_args()
    if os.geteuid() != 0:
        parser.error("making network namespaces needs root")
    os.environ.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")

    print("| Case | Mbit/s | Measured, s | Predicted, s | Error |\n|---|---|---|---|---|")
    errors: list[float] = []
    with tempfile.TemporaryDirectory() as work, linked_namespaces() as name:
        for case in arguments.case or CASES:
            errors += check(case, name, arguments, Path(work, case))
    worst = max(map(abs, errors))
    print(f"The largest error is {worst:.0%}; {TOLERANCE:.0%} is allowed.")
    return int(worst > TOLERANCE)


if __name__ == "__main__":
    # A kill, too, is to remove the namespaces.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.exit(main())
