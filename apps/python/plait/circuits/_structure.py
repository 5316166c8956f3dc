from __future__ import annotations

import importlib
import json
from typing import Any

from plait import _core


class Structured:
    """What can be said of a circuit's layers, whatever its parameters are."""

    _model: _core.CircuitModel

    def describe(self, batch: int = 128) -> dict[str, Any]:
        """Layers, folds and memory for a batch, as `plait circuit describe --json` gives them. A
        property or query that it lacks names the layer that is in the way."""
        return dict(json.loads(self._model.structure.describe(batch, self._model.is_double)))

    def graphviz(self) -> str:
        """The layers in Graphviz's language."""
        return self._model.structure.graphviz()

    def draw(self) -> Any:
        """The same as a drawing, which a notebook shows. It needs the package `graphviz`."""
        return importlib.import_module("graphviz").Source(self.graphviz())

    @property
    def is_smooth(self) -> bool:
        """The inputs of each sum have the same variables."""
        return self._model.structure.why_not_smooth() is None

    @property
    def is_decomposable(self) -> bool:
        """The inputs of each product share no variable."""
        return self._model.structure.why_not_decomposable() is None

    @property
    def is_structured_decomposable(self) -> bool:
        """Both hold, and all products over the same variables split them alike."""
        return self._model.structure.why_not_structured() is None

    @property
    def is_monotonic(self) -> bool:
        """No parameter can be negative or complex."""
        return self._model.structure.why_not_monotonic() is None

    @property
    def is_normalized(self) -> bool:
        """Every output unit is a distribution, whatever is learned."""
        return self._model.structure.why_not_normalized() is None

    def is_compatible(self, other: Structured) -> bool:
        """Whether `multiply` takes the two."""
        return self._model.structure.why_not_compatible(other._model.structure) is None
