"""Reading files, against the quickest tool for each format, and starting the command."""

from __future__ import annotations

import subprocess
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from harness import FASHION_MNIST

from survey import Call, Draw, Job, module


def video(draw: Draw) -> Any:
    """A texture that drifts."""
    cv2, path = module("cv2"), draw.file("video.mp4")
    rows, columns = 16 * draw.size(15, 45), 16 * draw.size(20, 80)
    texture = cv2.resize(
        draw.random.integers(256, size=(40, 40, 3), dtype=np.uint8), (columns, rows)
    )
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter_fourcc(*"mp4v"), 25, (columns, rows))
    for frame in range(draw.size(40, 120)):
        writer.write(np.roll(texture, 3 * frame, axis=1))
    writer.release()
    return path, f"Video, {rows} × {columns}"


def frames(path: Any) -> Any:
    """As floats, which Plait gives."""
    cv2 = module("cv2")
    capture = cv2.VideoCapture(str(path))
    return np.array(
        [capture.read()[1] for _ in range(int(capture.get(cv2.CAP_PROP_FRAME_COUNT)))], np.float32
    )


def start_up(draw: Draw) -> Job:
    datasets, data = module("sklearn.datasets"), draw.file("iris.svm")
    datasets.dump_svmlight_file(*datasets.load_iris(return_X_y=True), str(data), zero_based=False)

    def running(*words: Any) -> Callable[[], Call]:
        return lambda: partial(subprocess.check_output, words)

    plait = draw.build / "bin" / "plait"
    ours = running(plait, "ml", "fit", "svm", "--data", data, "--output", draw.file("iris.h5"))
    peers = {"svm-train": running("svm-train", data, draw.file("iris.model"))}
    return Job("`ml fit svm` on iris, the whole process", ours, peers)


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
    path, title = video(draw)
    yield reading(title, path, "OpenCV", partial(frames, path))
    yield start_up(draw)
