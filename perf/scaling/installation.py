"""Where the programs are, and what to record of their build."""

from __future__ import annotations

import json
import subprocess
import zipfile
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Installation:
    """The tool runs from a checkout, or as the archive `plait-scaling` beside `plait`."""

    home: Path = Path(__file__).resolve().parent

    @property
    def is_archive(self) -> bool:
        return self.home.is_file()

    def noted(self, key: str) -> str:
        """What pack.cmake wrote down."""
        return str(json.loads(zipfile.Path(self.home, "build.json").read_bytes())[key])

    def preset(self) -> str:
        return self.noted("preset") if self.is_archive else "native"

    def programs(self, preset: str) -> Path:
        return self.home.parent if self.is_archive else self.home.parents[1] / f"build/{preset}/bin"

    def commit(self, programs: Path) -> str:
        if self.is_archive:
            return self.noted("commit") if programs == self.home.parent else "unknown"
        if not (self.home.parents[1] / ".git").exists():
            return "unknown"
        describe = ["git", "-C", str(self.home), "describe", "--always", "--dirty"]
        return subprocess.check_output(describe, text=True).strip()
