"""A formula as a circuit: its truth table, its models, and its probability under noisy facts."""

import itertools
from pathlib import Path

import numpy as np
from plait import circuits as pc

# (rain or sprinkler) and wet, in the format of the SDD package.
Path("lawn.sdd").write_text("""sdd 10
L 0 0 1
L 1 0 -1
L 2 2 2
L 3 2 -2
T 4
F 5
D 6 1 2 0 4 1 2
D 7 1 2 0 5 1 3
L 8 4 3
D 9 3 2 6 8 7 5
""")
formula = pc.from_sdd("lawn.sdd")

worlds = np.array(list(itertools.product((0, 1), repeat=3)))
holds = formula.evaluate(worlds, "sum-product")[:, 0]
models = np.exp(formula.log_partition()).item()
print(f"{models:.0f} models:", worlds[holds == 1].tolist())

beliefs = np.array([0.2, 0.5, 0.9])
weights = np.column_stack([1 - beliefs, beliefs])
probability = np.exp(formula.log_weighted_count(weights[np.newaxis])).item()
print(f"with independent facts it holds with the probability {probability:.2f}")
