"""Plait's place in the process: its end, forks, and progress."""

from __future__ import annotations

import atexit
import math
import os
from typing import Any

from plait import _core

atexit.register(_core.before_exit)
os.register_at_fork(
    before=_core.before_fork,
    after_in_parent=_core.after_fork_in_parent,
    after_in_child=_core.after_fork_in_child,
)


def build_info() -> dict[str, Any]:
    """Plait's version, execution space, SIMD width, Kokkos version and threads, and whether it has
    MPI."""
    return _core.build_info()


def show_progress(after: float | None = 2.0) -> None:
    """Lets a call write its progress to `sys.stderr` once it has run for `after` seconds, or with
    None never."""
    _core.set_progress_delay(math.inf if after is None else after)
