"""Converts a circuit that was trained in cirkit to a Plait model file.

In the program that trained it:

    from from_cirkit import save_for_plait
    save_for_plait(symbolic_circuit, context, "model.h5", image=(1, 28, 28))

Or later, from torch.save({"circuit": symbolic_circuit, "state": compiled.state_dict()}, "c.pt"):

    python from_cirkit.py c.pt model.h5 --image 1,28,28

The second form unpickles the file, so use it on your own files only.
"""

from __future__ import annotations

import argparse
import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

LAYER_TYPES = {
    "CategoricalLayer": "categorical",
    "BinomialLayer": "binomial",
    "GaussianLayer": "gaussian",
    "EmbeddingLayer": "embedding",
    "PolynomialLayer": "polynomial",
    "HadamardLayer": "hadamard",
    "KroneckerLayer": "kronecker",
    "SumLayer": "sum",
}
# A node's class, and the settings under which it is one of Plait's activations or operations.
ACTIVATIONS: dict[str, tuple[str, dict[str, float | None]]] = {
    "SoftmaxParameter": ("softmax", {"axis": 1}),
    "SigmoidParameter": ("sigmoid", {}),
    "ScaledSigmoidParameter": ("scaled-sigmoid", {"vmin": 1e-5, "vmax": 1.0}),
    "SoftplusParameter": ("softplus", {}),
    "ClampParameter": ("clamp", {"vmin": 1e-18, "vmax": None}),
    "ExpParameter": ("exp", {}),
}
OPERATIONS: dict[str, tuple[str, dict[str, float | None]]] = {
    "SoftmaxParameter": ("softmax", {"axis": 1}),
    "LogSoftmaxParameter": ("log-softmax", {"axis": 1}),
    "LogParameter": ("log", {}),
    "ExpParameter": ("exp", {}),
    "ConjugateParameter": ("conjugate", {}),
    "SumParameter": ("add", {}),
    "HadamardParameter": ("multiply", {}),
    "KroneckerParameter": ("kronecker", {}),
}


def kind_of(item: object) -> str:
    return type(item).__name__


def counterpart(node: Any, table: dict[str, tuple[str, dict[str, float | None]]]) -> str | None:
    name, settings = table.get(kind_of(node), (None, {}))
    return name if all(getattr(node, key) == value for key, value in settings.items()) else None


class Parameters:
    """The table of parameters, and the raw numbers that it points into."""

    def __init__(self, context: Any) -> None:
        # cirkit has no public way from a symbolic tensor to its numbers.
        self.state = context._compiler.state
        self.entries: list[dict[str, Any]] = []
        self.tensors: list[NDArray[Any]] = []
        self.size = 0
        self.known: dict[tuple[Any, str], int] = {}

    def add(self, **entry: Any) -> int:
        self.entries.append(entry)
        return len(self.entries) - 1

    def add_numbers(self, numbers: NDArray[Any], activation: str) -> int:
        if np.iscomplexobj(numbers):
            parts = [self.add_numbers(part, activation) for part in (numbers.real, numbers.imag)]
            return self.add(operation="complex", operands=parts)
        rows, columns = numbers.shape
        self.tensors.append(numbers)
        self.size += numbers.size
        offset = self.size - numbers.size
        return self.add(
            operation="tensor", rows=rows, columns=columns, activation=activation, offset=offset
        )

    def add_tensor(self, node: Any, activation: str) -> int:
        node = node.deref() if kind_of(node) == "ReferenceParameter" else node
        if (node, activation) not in self.known:
            folded, fold = self.state.retrieve_compiled_parameter(node)
            numbers = folded()[fold].detach().cpu().numpy().reshape(node.shape[0], -1)
            self.known[node, activation] = self.add_numbers(numbers, activation)
        return self.known[node, activation]

    def add_node(self, graph: Any, node: Any) -> int:
        inputs = graph.node_inputs(node)
        if not inputs:
            return self.add_tensor(node, "none")
        if (activation := counterpart(node, ACTIVATIONS)) and not graph.node_inputs(inputs[0]):
            return self.add_tensor(inputs[0], activation)
        if operation := counterpart(node, OPERATIONS):
            operands = [self.add_node(graph, operand) for operand in inputs]
            return self.add(operation=operation, operands=operands)
        raise ValueError(f"Plait has no counterpart of this {kind_of(node)}")


def convert_layer(layer: Any, inputs: list[int], parameters: Parameters) -> dict[str, Any]:
    if kind_of(layer) not in LAYER_TYPES:
        raise ValueError(f"cannot convert a {kind_of(layer)}; convert the operator's operand")
    entry: dict[str, Any] = {"type": LAYER_TYPES[kind_of(layer)], "inputs": inputs, "params": {}}
    if not inputs:
        entry["scope"] = [int(variable) for variable in layer.scope]
    if entry["type"] == "binomial":
        entry["total_count"] = layer.total_count
    for name, graph in layer.params.items():
        node = graph.output
        if kind_of(node) == "MixingWeightParameter":
            entry["type"], (node,) = "mixing", graph.node_inputs(node)
        if entry["type"] == "binomial" and name == "logits" and not graph.node_inputs(node):
            entry["params"]["probs"] = {"parameter": parameters.add_tensor(node, "sigmoid")}
        else:
            entry["params"][name] = {"parameter": parameters.add_node(graph, node)}
    return entry


def save_for_plait(
    circuit: Any,
    context: Any,
    path: str | Path,
    image: Sequence[int] | None = None,
    square: bool = False,
) -> None:
    """Writes a symbolic circuit with the numbers that it has in the PipelineContext that compiled
    it. With `square`, the model is the circuit's squared magnitude."""
    parameters = Parameters(context)
    ids = {layer: i for i, layer in enumerate(circuit.topological_ordering())}
    layers = [
        convert_layer(layer, [ids[child] for child in circuit.layer_inputs(layer)], parameters)
        for layer in ids
    ]
    structure = {
        "num_variables": int(max(circuit.scope)) + 1,
        "layers": layers,
        "outputs": [ids[layer] for layer in circuit.outputs],
        "parameters": parameters.entries,
        "square": square,
        **({"image": list(image)} if image else {}),
    }
    unfinished = f"{path}.part"
    with h5py.File(unfinished, "w") as file:
        file.attrs.update(kind="circuit", format_version=1, plait_version="from_cirkit")
        file.create_group("settings").attrs["source"] = "cirkit"
        file["structure"] = json.dumps(structure)
        raw = file.create_dataset("raw", (parameters.size,), parameters.tensors[0].dtype)
        offset = 0
        for numbers in parameters.tensors:
            raw[offset : offset + numbers.size] = numbers.ravel(order="F")
            offset += numbers.size
    os.replace(unfinished, path)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("checkpoint")
    parser.add_argument("output")
    parser.add_argument("--image", type=lambda text: [int(n) for n in text.split(",")])
    parser.add_argument("--square", action="store_true")
    parser.add_argument("--semiring", default="lse-sum", help="as the circuit was compiled")
    parser.add_argument("--no-fold", action="store_true", help="as the circuit was compiled")
    parser.add_argument("--no-optimize", action="store_true", help="as the circuit was compiled")
    arguments = parser.parse_args()

    import torch
    from cirkit.pipeline import PipelineContext

    saved = torch.load(arguments.checkpoint, map_location="cpu", weights_only=False)
    if any(tensor.dtype == torch.float64 for tensor in saved["state"].values()):
        torch.set_default_dtype(torch.float64)
    context = PipelineContext(
        semiring=arguments.semiring, fold=not arguments.no_fold, optimize=not arguments.no_optimize
    )
    context.compile(saved["circuit"]).load_state_dict(saved["state"])
    save_for_plait(saved["circuit"], context, arguments.output, arguments.image, arguments.square)


if __name__ == "__main__":
    main()
