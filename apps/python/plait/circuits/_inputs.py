from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from plait import _core
from plait._arrays import ArrayLike
from plait.circuits._tables import columns_of, rows_of


class Table:
    """The data, if any, that a new circuit's inputs start from."""

    def __init__(self, data: ArrayLike | None, dtype: DTypeLike) -> None:
        self.columns = columns_of(data)
        self.rows: Any = None if data is None else rows_of(data, self.columns, dtype)[0]

    def inputs(
        self, words: str | Sequence[str] | None, variables: int, options: dict[str, Any]
    ) -> list[_core.Input]:
        if words is None:
            words = "categorical" if self.rows is None else "auto"
        if isinstance(words, str):
            words = [words] * (1 if self.rows is None else variables)
        listed = list(words)
        for v, texts in enumerate(self.columns.categories[: len(listed)]):
            if texts and listed[v] in ("auto", "categorical"):
                listed[v] = f"categorical:{len(texts)}"
        return _core.Input.named(listed, self.rows, options)
