"""Compares ways to split a picture, and layers to join the parts, by one epoch of EM each."""

import itertools
from pathlib import Path
from typing import Literal

import fashion
from plait import circuits as pc

(pictures, _), (test, _) = fashion.load("train"), fashion.load("t10k")
shape = pictures.shape[1:]
graphs = {
    "random tree": pc.random_binary_tree(pictures[0].size),
    "quad-tree": pc.quad_tree(shape, arity=2),
    "quad-graph": pc.quad_graph(shape),
}
layers: list[Literal["cp", "cp-t", "tucker"]] = ["cp", "cp-t", "tucker"]
bits = {}
for name, layer in itertools.product(graphs, layers):
    circuit = pc.build(graphs[name], layer=layer, units=8, input_init="bumps")
    circuit.train(pictures, optimizer="em", epochs=1, batch=100, learning_rate=0.3)
    bits[name, layer] = fashion.bits(circuit, test)
    print(
        f"{name}, {layer}: {circuit.parameter_count:,} parameters, {bits[name, layer]:.3f} bits, "
        f"structured: {circuit.is_structured_decomposable}"
    )
Path("quad_graph.dot").write_text(pc.build(pc.quad_graph((2, 2)), units=2).graphviz())
