"""Usage: python randomised_svd.py DATA RANK. randomised_svd.cpp in NumPy."""

import sys
import time

import numpy as np
from numpy.typing import NDArray


def randomised_svd(a: NDArray[np.float64], rank: int) -> tuple[NDArray[np.float64], ...]:
    q = np.linalg.qr(a @ np.random.default_rng(1).standard_normal((a.shape[1], rank + 10)))[0]
    for _ in range(4):
        q = np.linalg.qr(a @ np.linalg.qr(a.T @ q)[0])[0]
    u, values, vt = np.linalg.svd(q.T @ a, full_matrices=False)
    return q @ u[:, :rank], values[:rank], vt[:rank]


data = np.load(sys.argv[1]).astype(np.float64)
began = time.perf_counter()
u, values, vt = randomised_svd(data, int(sys.argv[2]))
seconds = time.perf_counter() - began
print(np.linalg.norm(data - u * values @ vt), seconds)
