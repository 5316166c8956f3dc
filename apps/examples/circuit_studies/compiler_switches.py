"""What folding and optimising do to a circuit's launches and its time, but not to its values."""

import time

import fashion
from plait import circuits as pc

pictures = fashion.load("t10k")[0][:128]
units = 4 if fashion.is_small() else 32
circuit = pc.build(pc.quad_graph(pictures.shape[1:]), layer="tucker", units=units)
layers = circuit.describe()["layers"]
print("layers:", layers)

values = []
for fold, optimize in (False, False), (True, False), (True, True):
    values.append(circuit.evaluate(pictures, fold=fold, optimize=optimize))
    start = time.perf_counter()
    circuit.evaluate(pictures, fold=fold, optimize=optimize)
    print(f"{fold=}, {optimize=}: {1000 * (time.perf_counter() - start):.1f} ms")
print(
    "the best single path is lower by",
    (values[0] - circuit.evaluate(pictures, "max-product")).mean(),
)
