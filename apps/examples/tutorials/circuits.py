"""Learns a density of Fashion-MNIST and queries it; docs/tutorials/circuits.md explains it."""

import sys

import matplotlib.image
import numpy as np
import plait

data = sys.argv[1] if len(sys.argv) > 1 else "/usr/share/datasets/fashion-mnist"
train = plait.read(f"{data}/train-images-idx3-ubyte.gz", rows=10000)
test = plait.read(f"{data}/t10k-images-idx3-ubyte.gz", rows=1000)

graph = plait.circuits.quad_graph((28, 28))
circuit = plait.circuits.build(graph, units=16, input_init="bumps", init_scale=2)
circuit.train(train, optimizer="em", epochs=1, learning_rate=0.9, final_learning_rate=0.1)
circuit.save("model.h5")

bits = -circuit.score_samples(test).mean() / (784 * np.log(2))
print(f"{bits:.2f} bits per pixel")

whole = test[:16]
halves = whole.copy()
halves[:, 14:] = np.nan
rows = [halves, circuit.expectation(halves), circuit.sample(halves, seed=0), whole]
sheet = np.block([list(row.reshape(16, 28, 28)) for row in rows])
matplotlib.image.imsave("circuits-completions.png", np.nan_to_num(sheet, nan=128), cmap="gray")

assert bits < 3.8
