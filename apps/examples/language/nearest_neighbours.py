"""Usage: python nearest_neighbours.py DATA QUERIES K. nearest_neighbours.cpp in NumPy."""

import sys
import time

import numpy as np
from numpy.typing import NDArray


def nearest_neighbours(
    x: NDArray[np.float64], queries: NDArray[np.float64], k: int
) -> NDArray[np.int64]:
    halves = np.einsum("ij,ij->i", x, x) / 2
    nearest = np.empty((len(queries), k), np.int64)
    for first in range(0, len(queries), 96):
        gaps = halves - queries[first : first + 96] @ x.T
        best = np.argpartition(gaps, k - 1, axis=1)[:, :k]
        order = np.take_along_axis(gaps, best, axis=1).argsort(axis=1)
        nearest[first : first + 96] = np.take_along_axis(best, order, axis=1)
    return nearest


data, asked = (np.load(path).astype(np.float64) for path in sys.argv[1:3])
began = time.perf_counter()
found = nearest_neighbours(data, asked, int(sys.argv[3]))
seconds = time.perf_counter() - began
print((found @ np.arange(1, found.shape[1] + 1)).sum(), seconds)
