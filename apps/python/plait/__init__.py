"""Plait: machine learning, probabilistic circuits and sparse coding on Kokkos.

`plait.ml`, `plait.circuits` and `plait.neuro` are the three strands. `load` opens a model file of
any of them, whether Python, C++ or the `plait` command wrote it.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from plait import _core
from plait._core import Error, Fault
from plait._files import load, read, read_labels
from plait._picture import Picture
from plait._process import build_info, show_progress

if TYPE_CHECKING:
    from plait import circuits, ml, neuro

__version__ = _core.version
__all__ = [
    "Error",
    "Fault",
    "Picture",
    "build_info",
    "circuits",
    "load",
    "ml",
    "neuro",
    "read",
    "read_labels",
    "show_progress",
]


def __getattr__(name: str) -> Any:
    # scikit-learn takes a second to import, so a strand waits for its first use.
    if name in ("circuits", "ml", "neuro"):
        return importlib.import_module(f"plait.{name}")
    raise AttributeError(f"module 'plait' has no attribute '{name}'")


def __dir__() -> list[str]:
    return __all__
