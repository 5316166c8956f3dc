"""A probabilistic integral circuit has continuous hidden variables. With a quadrature rule in the
place of each integral it is an ordinary circuit, whose weights a small network makes at the nodes.
This trains one, and the same circuit with free weights."""

import math

import fashion
import numpy as np
import torch
from plait import circuits as pc
from plait.circuits.torch import CircuitModule


def smooth_features(inputs: int, width: int) -> torch.nn.Module:
    class Waves(torch.nn.Linear):
        def forward(self, z: torch.Tensor) -> torch.Tensor:
            return torch.sin(2 * math.pi * super().forward(z))

    return torch.nn.Sequential(Waves(inputs, width), torch.nn.Linear(width, width), torch.nn.Tanh())


class Quadrature(torch.nn.Module):
    """Each sum has its own head on features of two hidden values. All pixels share one input."""

    def __init__(self, shapes: list[tuple[int, int]], units: int, width: int = 64) -> None:
        super().__init__()
        self.nodes = torch.linspace(-1, 1, units)
        self.log_weights = torch.zeros(units)
        self.log_weights[[0, -1]] = math.log(0.5)
        self.of_pixels = torch.nn.Sequential(smooth_features(1, width), torch.nn.Linear(width, 256))
        sums = shapes.count((units, units))
        self.of_sums = torch.nn.Sequential(smooth_features(2, width), torch.nn.Linear(width, sums))
        # Where each raw number of the circuit lies among all that `forward` makes.
        ends = {(units, 256): 0, (units, units): units * 256}
        first_free = free = units * 256 + sums * units**2
        places = []
        for shape in shapes:
            places.append(ends.get(shape, free) + torch.arange(math.prod(shape)))
            if shape == (units, units):
                ends[shape] += units**2
            free += 0 if shape in ends else math.prod(shape)
        self.places = torch.cat(places)
        self.others = torch.nn.Parameter(torch.zeros(free - first_free))

    def forward(self) -> torch.Tensor:
        pixels = self.of_pixels(self.nodes[:, None])
        sums = self.of_sums(torch.cartesian_prod(self.nodes, self.nodes))
        sums = sums + self.log_weights.repeat_interleave(len(self.nodes))[:, None]
        made = torch.cat([pixels.T.flatten(), sums.T.flatten(), self.others])
        return made.index_select(0, self.places)


(pictures, _), (test, _) = fashion.load("train"), fashion.load("t10k")
pictures, validation = np.split(pictures, [len(pictures) * 11 // 12])
units, epochs, batch = (8, 3, 50) if fashion.is_small() else (16, 5, 256)
torch.manual_seed(0)
bits = {}
for kind, rate in ("free", 0.1), ("integral", 0.03):
    circuit = pc.build(pc.quad_graph(pictures.shape[1:]), units=units)
    module = CircuitModule(circuit, own_parameters=kind == "free")
    network = None if kind == "free" else Quadrature(circuit.tensor_shapes, units)
    optimizer = torch.optim.Adam((network or module).parameters(), lr=rate)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(
        optimizer, epochs * len(pictures) // batch
    )
    for _ in range(epochs):
        for chosen in torch.randperm(len(pictures)).split(batch):
            optimizer.zero_grad()
            (-module(torch.from_numpy(pictures)[chosen], network and network()).mean()).backward()
            optimizer.step()
            schedule.step()
    circuit = module.update_circuit(network and network())
    bits[kind] = fashion.bits(circuit, test)
    learned = sum(p.numel() for p in (network or module).parameters())
    print(f"{kind}, with {learned:,} learned numbers: {bits[kind]:.3f} bits per dimension", end=" ")
    print(f"({fashion.bits(circuit, validation):.3f} in validation)", flush=True)
