"""Mitotic counts from whole-slide images, on CPUs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from metaphase.store.tiles import Tiles

__all__ = ["open_tiles"]


def open_tiles(path: str | Path) -> Tiles:
    """Open a `tiles.h5` or `synthetic.h5` as a sequence of RGB arrays with `.coords` and `.mpp`."""
    from metaphase.store.tiles import Tiles

    return Tiles(Path(path))
