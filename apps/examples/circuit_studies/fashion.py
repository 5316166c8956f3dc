"""Fashion-MNIST for the studies beside this file, which take `--small` for a quick run."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import plait

FOLDER = Path(os.environ.get("FASHION_MNIST", "/usr/share/datasets/fashion-mnist"))


def is_small() -> bool:
    return "--small" in sys.argv


def load(part: str) -> tuple[Any, Any]:
    """The pictures and labels of "train" or "t10k"; in a small run, 2,000 of 7 × 7."""
    rows = 2000 if is_small() else None
    pictures = plait.read(FOLDER / f"{part}-images-idx3-ubyte.gz", rows=rows)
    labels = plait.read_labels(FOLDER / f"{part}-labels-idx1-ubyte.gz")[:rows]
    return (pictures[:, 2::4, 2::4] if is_small() else pictures), labels


def bits(circuit: plait.circuits.Circuit, pictures: Any) -> float:
    """Per dimension."""
    return float(-circuit.score_samples(pictures).mean() / circuit.variables / np.log(2))
