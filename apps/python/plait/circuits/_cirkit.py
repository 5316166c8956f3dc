from __future__ import annotations

import os
import tempfile
from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from plait import _core
from plait.circuits._circuit import Circuit, load


def from_cirkit(
    circuit: Any,
    context: Any = None,
    *,
    image: Sequence[int] | None = None,
    square: bool = False,
    dtype: DTypeLike | None = None,
) -> Circuit:
    """A cirkit model with its parameters and their activations, so that training can go on.

    `circuit` is the symbolic or the compiled circuit. `context` is the `PipelineContext` that
    compiled it, by default the one that `cirkit.pipeline.compile` uses. `image` is (channels,
    height, width), if the variables are pixels. With `square`, the result is the circuit's squared
    magnitude. This needs h5py.
    """
    import cirkit.pipeline

    from plait.circuits._from_cirkit import save_for_plait

    if context is None:
        context = cirkit.pipeline._PIPELINE_CONTEXT.get()
    if context.has_symbolic(circuit):
        circuit = context.get_symbolic_circuit(circuit)
    elif not context.is_compiled(circuit):
        raise _core.Error("the circuit was not compiled in this context; pass the one that did")
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.h5")
        save_for_plait(circuit, context, path, image, square)
        return load(path, dtype)
