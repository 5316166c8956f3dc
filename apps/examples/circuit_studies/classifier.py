"""One circuit as a classifier: between the generative and the discriminative loss, with pixels
missing, and as a judge of pictures unlike its own."""

import fashion
import numpy as np
import torch
from plait import circuits as pc
from plait.circuits.torch import CircuitModule

(pictures, labels), (test, test_labels) = fashion.load("train"), fashion.load("t10k")
random = np.random.default_rng(0)
half_hidden = np.where(random.random(test.shape) < 0.5, np.nan, test)
shuffled = random.permuted(test.reshape(len(test), -1), axis=1)

figures = {}
for share in 0.0, 0.5, 1.0:
    graph = pc.quad_graph(pictures.shape[1:])
    module = CircuitModule(pc.build(graph, units=16, classes=10, input_init="bumps"))
    optimizer = torch.optim.Adam(module.parameters(), lr=0.1)
    batches = torch.from_numpy(pictures).split(50), torch.from_numpy(labels).long().split(50)
    for x, y in list(zip(*batches, strict=True)) * 2:
        logs = module(x)
        generative = torch.nn.functional.nll_loss(logs, y) / pictures[0].size
        discriminative = torch.nn.functional.cross_entropy(logs, y)
        optimizer.zero_grad()
        ((1 - share) * generative + share * discriminative).backward()
        optimizer.step()
    circuit = module.update_circuit()
    figures[share] = {
        "accuracy": float((circuit.predict(test) == test_labels).mean()),
        "with half the pixels": float((circuit.predict(half_hidden) == test_labels).mean()),
        "bits": fashion.bits(circuit, test),
        "bits of shuffled pixels": fashion.bits(circuit, shuffled),
    }
    print(f"discriminative share {share}:", figures[share])
