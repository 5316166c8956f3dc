"""Runs clang-tidy on every source of a build.

Most of a run is spent in Kokkos's and GoogleTest's headers, so the sources of a target are checked
as one unit. A unit that passed runs again only when it, or a project file it includes, changes.
"""

from __future__ import annotations

import hashlib
import json
import os
import shlex
import subprocess
import sys
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
PASSED = Path(os.environ.get("PLAIT_CACHE", Path.home() / ".cache/plait")) / "tidy"
TIDY = ["clang-tidy", "--quiet", f"--config-file={CONFIG}", "--checks=-bugprone-suspicious-include"]
# Nearly half the time would go to library templates that nothing instantiates.
TIDY.append("--extra-arg=-fdelayed-template-parsing")

Flags = tuple[str, ...]


def units_of(build: Path) -> list[tuple[Flags, list[Path]]]:
    units: dict[tuple[Flags, str], list[Path]] = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        source = Path(entry["file"])
        if source.is_relative_to(build) and source.parent.name != "Unity":
            continue
        words = shlex.split(entry["command"])
        flags = tuple(word for word in words[1 : words.index("-o")] if not word.startswith("-W"))
        target = words[words.index("-o") + 1].partition(".dir/")[0]
        units[flags, target].append(source)
    return [(flags, sorted(sources)) for (flags, _), sources in units.items()]


def fingerprint(unit: Path, flags: Flags) -> str:
    rule = subprocess.check_output(["c++", *flags, "-MM", str(unit)], text=True)
    digest = hashlib.sha256(subprocess.check_output(["clang-tidy", "--version"]))
    digest.update(" ".join([*TIDY, *flags]).encode())
    for path in [str(CONFIG), *shlex.split(rule.replace("\\\n", " "))[1:]]:
        digest.update(Path(path).read_bytes())
    return digest.hexdigest()


def passes(unit: Path, flags: Flags, sources: list[Path]) -> bool:
    unit.write_text("".join(f'#include "{source}"\n' for source in sources))
    mark = PASSED / fingerprint(unit, flags)
    if mark.exists():
        return True
    done = subprocess.run([*TIDY, str(unit), "--", *flags], capture_output=True, text=True)
    if done.returncode != 0:
        print(done.stdout, done.stderr, flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    build = Path(sys.argv[1]).resolve()
    (build / "tidy").mkdir(exist_ok=True)
    PASSED.mkdir(parents=True, exist_ok=True)
    units = sorted(units_of(build), key=lambda unit: -len(unit[1]))
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        runs = [
            pool.submit(passes, build / "tidy" / f"{number}.cpp", *unit)
            for number, unit in enumerate(units)
        ]
    failures = sum(not run.result() for run in runs)
    print(f"clang-tidy: {len(units) - failures} of {len(units)} units pass")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
