"""Learns a dictionary of Fashion-MNIST and inpaints; docs/tutorials/neuro.md explains it."""

import sys

import matplotlib.image
import numpy as np
import plait

data = sys.argv[1] if len(sys.argv) > 1 else "/usr/share/datasets/fashion-mnist"
train = plait.read(f"{data}/train-images-idx3-ubyte.gz", rows=1600)
test = plait.read(f"{data}/t10k-images-idx3-ubyte.gz", rows=16)

model = plait.neuro.learn(
    train, atoms=64, patch=8, stride=4, lam=30, local_mean=0, scale=1, updates=100, steps=100
)
model.save("model.h5")

coded = plait.neuro.encode(test, model, reconstruct=True)
print(f"codes of shape {coded.codes.shape}, {coded.active_fraction:.1%} of them active")

mask = np.add.outer(range(28), range(28)) % 5 >= 2
mended = plait.neuro.encode(test, model, lam=10, mask=mask, reconstruct=True)
psnr = 10 * np.log10(255**2 / np.square(mended.reconstruction - test).mean())
print(f"{psnr:.1f} dB")

rows = [test, coded.reconstruction, test * mask, mended.reconstruction]
sheet = np.block([list(row) for row in rows])
matplotlib.image.imsave("neuro-mended.png", sheet, cmap="gray", vmin=0, vmax=255)

assert psnr > 20
