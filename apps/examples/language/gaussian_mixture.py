"""Usage: python gaussian_mixture.py DATA COMPONENTS ROUNDS. gaussian_mixture.cpp in NumPy."""

import sys
import time

import numpy as np
from numpy.typing import NDArray


def fit_mixture(x: NDArray[np.float64], k: int, rounds: int) -> float:
    d = x.shape[1]
    shares = (x[:, :k].argmax(axis=1)[:, None] == np.arange(k)).astype(float)
    logs = np.empty_like(shares)
    for _ in range(rounds):
        counts = shares.sum(axis=0)
        means = shares.T @ x / counts[:, None]
        for c in range(k):
            gaps = x - means[c]
            sigma = (gaps * shares[:, c, None]).T @ gaps / counts[c] + 1e-6 * np.eye(d)
            constant = (
                np.log(counts[c] / counts.sum())
                - (np.linalg.slogdet(sigma)[1] + d * np.log(2 * np.pi)) / 2
            )
            whitened = gaps @ np.linalg.inv(np.linalg.cholesky(sigma)).T
            logs[:, c] = constant - np.einsum("ij,ij->i", whitened, whitened) / 2
        top = logs.max(axis=1, keepdims=True)
        likelihoods = top + np.log(np.exp(logs - top).sum(axis=1, keepdims=True))
        shares = np.exp(logs - likelihoods)
    return float(likelihoods.mean())


data = np.load(sys.argv[1]).astype(np.float64)
began = time.perf_counter()
print(fit_mixture(data, int(sys.argv[2]), int(sys.argv[3])), time.perf_counter() - began)
