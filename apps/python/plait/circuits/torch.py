"""A circuit under PyTorch's autograd, with Plait's forward and backward passes."""

from __future__ import annotations

import math
from typing import Any, Literal

import torch
from torch.autograd.function import once_differentiable

from plait import _core
from plait._arrays import Handed, is_usable
from plait.circuits._circuit import Circuit

__all__ = ["CircuitModule"]


class Passes(torch.autograd.Function):
    """`raw` is [groups, parameters], and the rows of `x` are as many equal groups."""

    @staticmethod
    def forward(
        ctx: Any, raw: torch.Tensor, x: torch.Tensor, module: CircuitModule
    ) -> torch.Tensor:
        results = raw.new_empty(len(x), module.circuit.outputs)
        ctx.ticket = module._passes.forward(Handed(raw.detach()), Handed(x), Handed(results))
        ctx.passes = module._passes
        ctx.save_for_backward(raw, x)
        return results

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, weights: torch.Tensor) -> tuple[torch.Tensor, None, None]:
        raw, x = ctx.saved_tensors
        gradients = raw.new_empty(raw.shape)
        given = map(Handed, (raw.detach(), x, weights.contiguous()))
        ctx.passes.backward(*given, ctx.ticket, Handed(gradients))
        return gradients, None, None


class CircuitModule(torch.nn.Module):
    """Maps rows [N, variables], or pictures [N, C, H, W], to log-likelihoods [N, outputs].

    The parameters are one flat vector of `size` raw numbers, laid out as `Circuit.raw_parameters`
    says. The module's own, `raw`, start as a copy of the circuit's. With `own_parameters=False` it
    has none, and another network supplies them at each call.

    Without `normalize`, the result is the logarithm of the magnitude of the circuit's value. With
    `semiring="sum-product"` it is the value itself, of either sign, and not normalised. Up to
    `batch` rows run at once; the backward pass of more rows evaluates them again. The data get no
    gradient, and there are no second derivatives.
    """

    def __init__(
        self,
        circuit: Circuit,
        *,
        own_parameters: bool = True,
        normalize: bool = True,
        semiring: Literal["lse-sum", "sum-product"] = "lse-sum",
        batch: int = 1024,
        multiply: str = "float",
    ) -> None:
        super().__init__()
        self.circuit = circuit
        self.size = circuit.parameter_count
        self.semiring, self.batch, self.multiply = semiring, batch, multiply
        self._divides = normalize and semiring != "sum-product" and not circuit.is_normalized
        self._passes = self._new_passes()
        start = torch.from_numpy(circuit.raw_parameters()) if own_parameters else None
        self.raw = None if start is None else torch.nn.Parameter(start)

    def forward(self, x: torch.Tensor, parameters: torch.Tensor | None = None) -> torch.Tensor:
        """NaN in `x` is a missing value. `parameters` is [size] for all rows, or [G, size] for G
        equal groups of consecutive rows, which may be single ones."""
        raw = self._given(parameters)
        if raw.dim() not in (1, 2) or raw.shape[-1] != self.size or raw.numel() == 0:
            raise _core.Error(
                f"the parameters have shape {list(raw.shape)}; expected [{self.size}]"
            )
        raw = raw.to(getattr(torch, self.circuit.dtype.name)).reshape(-1, self.size)
        if x.dim() < 2 or len(x) == 0 or len(x) % len(raw):
            raise _core.Error(f"x has shape {list(x.shape)}; expected {len(raw)} groups of rows")
        if x.dim() > 2:
            x = torch.as_tensor(self.circuit._rows(x.detach())[0])
        home = raw.device
        raw = raw if is_usable(raw) else raw.cpu()
        rows = x.detach().to(raw).reshape(len(raw), -1, x.shape[1])
        if self._divides:
            # A row in which all is missing gives ln Z.
            rows = torch.nn.functional.pad(rows, (0, 0, 0, 1), value=math.nan)
        logs = Passes.apply(raw, rows.flatten(0, 1), self).unflatten(0, rows.shape[:2])
        return (logs[:, :-1] - logs[:, -1:] if self._divides else logs).flatten(0, 1).to(home)

    def tensors(self, parameters: torch.Tensor | None = None) -> list[torch.Tensor]:
        """Views [..., units, columns] of each tensor's raw numbers in a flat vector, such as `raw`
        (the default) or its gradient."""
        shapes = self.circuit.tensor_shapes
        parts = self._given(parameters).split([rows * columns for rows, columns in shapes], -1)
        return [
            part.unflatten(-1, shape[::-1]).mT for part, shape in zip(parts, shapes, strict=True)
        ]

    def update_circuit(self, parameters: torch.Tensor | None = None) -> Circuit:
        """Copies `raw`, or these parameters, into the circuit, for its queries and `save`."""
        self.circuit.set_raw_parameters(self._given(parameters))
        return self.circuit

    def extra_repr(self) -> str:
        return repr(self.circuit)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_passes"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__({"semiring": "lse-sum", **state})
        self._passes = self._new_passes()

    def _new_passes(self) -> _core.Differentiable:
        options = {"semiring": self.semiring, "batch": self.batch, "multiply": self.multiply}
        return _core.Differentiable.of(self.circuit._model, options)

    def _given(self, parameters: torch.Tensor | None) -> torch.Tensor:
        raw = self.raw if parameters is None else parameters
        if raw is None:
            raise _core.Error("the module has no parameters of its own; pass some")
        return raw
