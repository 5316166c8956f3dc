from __future__ import annotations

import os

from plait import _core
from plait._arrays import Array, Path


class Picture:
    """A drawing, which a notebook shows by itself."""

    def __init__(self, picture: _core.Picture) -> None:
        self._picture = picture

    def __repr__(self) -> str:
        return "<Picture of {} × {} pixels>".format(*self.pixels.shape)

    def _repr_png_(self) -> bytes:
        return self._picture.png()

    @property
    def pixels(self) -> Array:
        """[rows, columns, 1 or 3] bytes."""
        return self._picture.pixels()

    def save(self, path: Path) -> None:
        """Writes a PNG file."""
        self._picture.save(os.fspath(path))
