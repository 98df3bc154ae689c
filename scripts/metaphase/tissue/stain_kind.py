"""Telling H&E from other stains, on a thumbnail."""

import numpy as np

from metaphase.imaging.stain import OPTICAL_DENSITY
from metaphase.imaging.types import RGB, Array

GREEN_EXCESS = 0.1
MIN_EOSIN_SHARE = 0.2


def eosin_share(image: RGB, mask: Array) -> float:
    """Eosin absorbs green above all. Haematoxylin absorbs red nearly as much, and DAB absorbs blue."""
    red, green, blue = OPTICAL_DENSITY[image[mask][:: max(1, np.count_nonzero(mask) // 200_000)]].T
    return float(np.mean(green - np.maximum(red, blue) > GREEN_EXCESS * green))


def looks_like_he(image: RGB, mask: Array) -> bool:
    return eosin_share(image, mask) >= MIN_EOSIN_SHARE
