"""Compresses a stack of pictures by three factorisations, each a circuit over the indices."""

from typing import Literal

import fashion
import numpy as np
import torch
from plait import circuits as pc
from plait.circuits.torch import CircuitModule

stack = fashion.load("t10k")[0][:200] / 255
indices = torch.from_numpy(np.indices(stack.shape).reshape(3, -1).T)
entries = torch.from_numpy(stack).reshape(-1, 1)
kinds: list[Literal["cp", "tucker", "tensor-train"]] = ["cp", "tucker", "tensor-train"]

errors = {}
for kind in kinds:
    rank = 4 if fashion.is_small() else 16
    circuit = pc.factorized_tensor(kind, stack.shape, rank, init_scale=0.5)
    module = CircuitModule(circuit, semiring="sum-product", batch=8192)
    optimizer = torch.optim.Adam(module.parameters(), lr=0.02)
    for _ in range(400):
        chosen = torch.randint(len(entries), (8192,))
        optimizer.zero_grad()
        (module(indices[chosen]) - entries[chosen]).square().mean().backward()
        optimizer.step()
    restored = module.update_circuit().evaluate(indices, "sum-product").reshape(stack.shape)
    errors[kind] = np.linalg.norm(restored - stack) / np.linalg.norm(stack)
    print(
        f"{kind}: {stack.size / module.size:.0f} times smaller, at an error of {errors[kind]:.1%}"
    )
