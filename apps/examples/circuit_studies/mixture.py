"""A mixture of Gaussians, built layer by layer, with its samples and the probability of a box."""

import numpy as np
from plait import circuits as pc

random = np.random.default_rng(0)
angles = random.integers(6, size=6000) * np.pi / 3
points = 3 * np.column_stack([np.cos(angles), np.sin(angles)]) + random.normal(0, 0.3, (6000, 2))

builder = pc.Builder(2)
builder.sum(builder.hadamard(*(builder.input(v, 24, "gaussian") for v in range(2))))
circuit = builder.finish()
circuit.train(points[:5000], optimizer="em", epochs=60, batch=0)

log_likelihood = circuit.score_samples(points[5000:]).mean()
radius = np.hypot(*circuit.sample(2000, seed=0).T).mean()
in_box = np.exp(circuit.log_probability(lower=[2, -1], upper=[np.inf, 1])).item()
print(f"log-likelihood {log_likelihood:.2f}; the samples' mean radius {radius:.2f}")
print(f"the cluster on the right holds {in_box:.3f}")
