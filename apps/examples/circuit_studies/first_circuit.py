"""Builds a circuit of pictures, trains it with PyTorch's Adam, scores it and draws from it."""

import fashion
import torch
from plait import circuits as pc
from plait.circuits.torch import CircuitModule

(pictures, _), (test, _) = fashion.load("train"), fashion.load("t10k")
circuit = pc.build(pc.quad_graph(pictures.shape[1:]), units=8 if fashion.is_small() else 64)
bits_before = fashion.bits(circuit, test)

module = CircuitModule(circuit)
optimizer = torch.optim.Adam(module.parameters(), lr=0.2)
for _ in range(3):
    for batch in torch.from_numpy(pictures).split(256):
        optimizer.zero_grad()
        (-module(batch).mean()).backward()
        optimizer.step()

bits_after = fashion.bits(module.update_circuit(), test)
print(f"bits per dimension: {bits_before:.2f} at the start, {bits_after:.2f} after three epochs")
circuit.draw_samples(64).save("samples.png")
