"""Squared circuits can subtract. So two units fit a ring, which a mixture has to tile."""

import numpy as np
from plait import circuits as pc

random = np.random.default_rng(0)
angles, radii = random.uniform(0, 2 * np.pi, 6000), random.normal(1, 0.25, 6000)
points = radii[:, np.newaxis] * np.column_stack([np.cos(angles), np.sin(angles)])
train, validation, test = np.split(points, [4000, 5000])


def best_of_starts(kind: str) -> pc.Circuit:
    def trained(seed: int) -> pc.Circuit:
        circuit = pc.mixture_model(
            2,
            "gaussian",
            units=2,
            seed=seed,
            activation="softmax" if kind == "mixture" else "none",
            complex=kind == "complex square",
        )
        circuit = circuit if kind == "mixture" else pc.square(circuit)
        if seed < 3:
            # A weight seldom changes its sign in training, so these start as a wide Gaussian less a
            # narrow one: each variable's means and raw widths, then the weights.
            raw = circuit.raw_parameters()
            raw[:10] = [0, 0, 0, -0.5] * 2 + [1, -0.25 - 0.05 * seed]
            circuit.set_raw_parameters(raw)
        # A square is zero along a curve, which long steps would throw across the data.
        rate = 0.05 if kind == "mixture" else 0.01
        circuit.train(train, epochs=30, learning_rate=rate, final_learning_rate=rate / 10)
        return circuit

    return max(map(trained, range(6)), key=lambda circuit: circuit.score_samples(validation).mean())


log_likelihoods, in_hole = {}, {}
# A complex square is the sum of two real ones: of its real and its imaginary part.
for kind in "mixture", "real square", "complex square":
    circuit = best_of_starts(kind)
    log_likelihoods[kind] = circuit.score_samples(test).mean()
    in_hole[kind] = (np.hypot(*circuit.sample(4000, seed=0).T) < 0.4).mean()
    print(
        f"{kind}: {log_likelihoods[kind]:.3f}, with {in_hole[kind]:.1%} of its samples in the hole"
    )
