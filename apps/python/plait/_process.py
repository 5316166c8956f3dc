"""Plait's place in the process: its end, forks, and progress."""

from __future__ import annotations

import atexit
import math
import os
import sys
import warnings
from types import FrameType
from typing import Any

from plait import _core

atexit.register(_core.before_exit)
os.register_at_fork(
    before=_core.before_fork,
    after_in_parent=_core.after_fork_in_parent,
    after_in_child=_core.after_fork_in_child,
)


def warn(message: str, category: type[Warning] = UserWarning) -> None:
    """At the line that called Plait. Python would show it there only the first time, though the
    next call has other data, so it gets no registry to remember it in."""
    frame: FrameType = sys._getframe(1)
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "plait":
        frame = frame.f_back
    module = frame.f_globals.get("__name__")
    warnings.warn_explicit(message, category, frame.f_code.co_filename, frame.f_lineno, module)


def build_info() -> dict[str, Any]:
    """Plait's version, execution space, SIMD width, Kokkos version and threads, and whether it has
    MPI."""
    return _core.build_info()


def show_progress(after: float | None = 2.0) -> None:
    """Lets a call write its progress to `sys.stderr` once it has run for `after` seconds, or with
    None never."""
    _core.set_progress_delay(math.inf if after is None else after)
