"""The shipped library of generated sketches."""

from functools import cache
from pathlib import Path

import numpy as np

from metaphase.core.layout import RESOURCES
from metaphase.imaging.types import Array
from metaphase.store.images import read_grey

LIBRARY = RESOURCES / "sketches"


@cache
def _files() -> list[Path]:
    return sorted(LIBRARY.glob("*.png"))


def any_sketch(rng: np.random.Generator) -> Array:
    return read_grey(_files()[rng.integers(len(_files()))]) < 128
