"""Prints each benchmark of a build beside the same work in PyTorch, on the same device. It fails if
a benchmark fails, if the two computed different things, or if Plait is the slower."""

from __future__ import annotations

import argparse
import json
import math
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from harness import SECONDS_PER_UNIT
from outcomes import duration
from torch_peers import Work, circuits, core, ml, neuro

PEERS: dict[str, Any] = {**core.PEERS, **circuits.PEERS, **ml.PEERS, **neuro.PEERS}
# Each side repeats its work for at least this long in a round.
LEAST_SECONDS = 0.1


def output_of(program: Path, *flags: str) -> str:
    done = subprocess.run([program, *flags], capture_output=True, text=True, check=False)
    if done.returncode != 0:
        raise RuntimeError(f"{program.name} ended with status {done.returncode}: {done.stderr}")
    return done.stdout


def title_of(name: str) -> str:
    return re.sub("/(real|manual)_time$", "", name)


def peer_of(name: str) -> Callable[[], Work] | None:
    for pattern, peer in PEERS.items():
        if match := re.fullmatch(pattern, title_of(name)):
            return partial(peer, *(int(g) if g and g.isdigit() else g for g in match.groups()))
    return None


def time_plait(program: Path, name: str) -> dict[str, Any]:
    """The benchmark's counters, with its `seconds`, and `flops` as a count and not a rate."""
    flags = f"--benchmark_filter=^{name}$", f"--benchmark_min_time={LEAST_SECONDS}"
    (row,) = json.loads(output_of(program, *flags, "--benchmark_format=json"))["benchmarks"]
    if row.get("error_occurred"):
        raise RuntimeError(row["error_message"])
    seconds = row["real_time"] * SECONDS_PER_UNIT[row["time_unit"]]
    return {"seconds": seconds, **row, "flops": row.get("flops", math.nan) * seconds}


def time_torch(work: Work, device: str) -> float:
    repeats = 1
    while True:
        start = time.perf_counter()
        for _ in range(repeats):
            work.run()
            # As the benchmarks do.
            getattr(torch, device).synchronize()
        seconds = time.perf_counter() - start
        if seconds >= LEAST_SECONDS:
            return seconds / repeats
        repeats *= 2


def compare(program: Path, name: str, device: str, rounds: int) -> tuple[list[str], list[str]]:
    """The cells of a row, and its faults."""
    peer = peer_of(name)
    if not peer:
        return [duration(time_plait(program, name)["seconds"]), "", "", ""], []
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = "tf32" in name
    with torch.autocast(device, torch.bfloat16, "bf16" in name, cache_enabled=False):
        # A default device slows every call, so the timed part does without.
        with torch.device(device):
            work = peer()
        result = work.run()
        getattr(torch, device).synchronize()
        turns = [(time_plait(program, name), time_torch(work, device)) for _ in range(rounds)]
    ours = statistics.median(row["seconds"] for row, _ in turns)
    theirs = statistics.median(seconds for _, seconds in turns)
    faults = ["slower than PyTorch"] if ours > theirs else []
    checked = work.counter or ("flops" if work.flops else "")
    if checked:
        got, expected = turns[0][0][checked], work.flops or float(result)
        if not math.isclose(got, expected, rel_tol=work.tolerance):
            faults.append(f"`{checked}` is {got:g}, but {expected:g} in PyTorch")
    return [duration(ours), duration(theirs), f"{theirs / ours:.2f}×", checked], faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="run the benchmarks that match this")
    parser.add_argument("--preset", default="cuda")
    parser.add_argument("--device", default="cuda", choices=["cuda", "xpu", "cpu"])
    parser.add_argument("--rounds", type=int, default=3, help="turns a side; the median counts")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error(f"--rounds is {arguments.rounds}; expected at least 1")
    backend = getattr(torch, arguments.device)
    if not backend.is_available():
        parser.error(f"PyTorch {torch.__version__} finds no device '{arguments.device}'")

    folder = Path(__file__).resolve().parents[1] / "build" / arguments.preset / "bin"
    benchmarks = [
        (program, name)
        for program in sorted(folder.glob("bench_*"))
        for name in output_of(program, "--benchmark_list_tests").split()
        if re.search(arguments.pattern, name)
    ]
    if not benchmarks:
        parser.error(f"no benchmark in {folder} matches '{arguments.pattern}'")

    torch.backends.cudnn.benchmark = True
    card = "the CPU" if arguments.device == "cpu" else backend.get_device_name()
    print(f"PyTorch {torch.__version__} on {card}\n")
    print(f"| Benchmark | Plait | PyTorch | Ratio | Checked | Faults |\n{'|---' * 6}|")
    failed = False
    # Those with a peer come first, in case time runs out.
    for program, name in sorted(benchmarks, key=lambda entry: peer_of(entry[1]) is None):
        try:
            cells, faults = compare(program, name, arguments.device, arguments.rounds)
        except RuntimeError as error:
            cells, faults = [""] * 4, [" ".join(str(error).split())[:300]]
        failed |= bool(faults)
        print("| " + " | ".join([title_of(name), *cells, "; ".join(faults)]) + " |", flush=True)
        if arguments.device != "cpu":
            backend.empty_cache()
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
