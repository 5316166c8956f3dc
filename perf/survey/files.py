"""Reading files, against the quickest tool for each format."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from harness import FASHION_MNIST

from survey import Draw, Job, module


def jobs(draw: Draw) -> Iterator[Job]:
    def reading(name: str, path: Any, peer: str, read: Callable[[], Any]) -> Job:
        return Job(name, lambda: partial(module("plait").read, path), {peer: lambda: read})

    images = FASHION_MNIST / "train-images-idx3-ubyte.gz"

    def inflate() -> Any:
        content = module("isal.igzip").decompress(images.read_bytes())
        return np.frombuffer(content, np.uint8, offset=16).astype(np.float32)

    yield reading("Fashion-MNIST, gzipped", images, "ISA-L", inflate)
    for rows, columns in (((500_000, 2_000_000), (1, 4)), ((2000, 20000), (50, 200))):
        x = draw.rows(draw.size(*rows), draw.size(*columns), "float32")
        path = draw.file("table.csv")
        module("polars").DataFrame(x).write_csv(path, float_precision=4)
        read = partial(lambda own: module("polars").read_csv(own).to_numpy(), path)
        yield reading(f"CSV, {len(x):,} × {x.shape[1]}", path, "polars", read)
    x = draw.rows(draw.size(20000, 100_000), draw.size(100, 500), "float32")
    np.save(path := draw.file("array.npy"), x)
    yield reading(f"npy, {len(x):,} × {x.shape[1]}", path, "NumPy", partial(np.load, path))
