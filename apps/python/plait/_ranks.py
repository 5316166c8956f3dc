"""mpi4py communicators. None stands for this process alone."""

from __future__ import annotations

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias, TypeVar

import numpy as np

from plait import _core

Comm: TypeAlias = Any
T = TypeVar("T")


def handle_of(comm: Comm) -> int | None:
    if comm is None:
        return None
    if not hasattr(comm, "py2f") or not comm or comm.Is_inter():
        raise TypeError(f"comm is {comm!r}; expected an mpi4py intracommunicator")
    return int(comm.py2f())


def gathered(comm: Comm, own: T) -> list[T]:
    return [own] if handle_of(comm) is None else list(comm.allgather(own))


def of_root(comm: Comm, own: T) -> T:
    return gathered(comm, own)[0]


@contextmanager
def failing_together(comm: Comm) -> Iterator[None]:
    """If the block raises on one rank it raises on all, so that none waits for the others."""
    try:
        yield
    except Exception as error:
        gathered(comm, str(error))
        raise
    for rank, message in enumerate(gathered(comm, None)):
        if message is not None:
            raise _core.Error(f"rank {rank}: {message}")


def require_same(comm: Comm, operand: str, value: Any) -> None:
    if comm is None:
        return
    if isinstance(value, np.ndarray):
        value = (
            f"{value.dtype}{list(value.shape)} #{zlib.crc32(np.ascontiguousarray(value).data):x}"
        )
    values = gathered(comm, value)
    for rank, other in enumerate(values):
        if other != values[0]:
            raise _core.Error(
                f"the ranks differ in {operand}: {other!r} on rank {rank}, and {values[0]!r} on "
                "rank 0; expected the same on all"
            )


def require_same_columns(comm: Comm, x: Any) -> None:
    require_same(comm, "their columns", [str(name) for name in getattr(x, "columns", [])])
