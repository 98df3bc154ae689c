"""Telling H&E from other stains, on a thumbnail."""

import numpy as np

from metaphase.imaging.stain import OPTICAL_DENSITY, Stain, strangeness
from metaphase.imaging.types import RGB, Array

GREEN_EXCESS = 0.08
MIN_EOSIN_SHARE = 0.1
ODD_DEVIATIONS = 3


def eosin_share(pixels: RGB) -> float:
    """Eosin absorbs green above all. Haematoxylin absorbs red nearly as much, and DAB absorbs blue."""
    red, green, blue = OPTICAL_DENSITY[pixels.reshape(-1, 3)].T
    return float(np.mean(green - np.maximum(red, blue) > GREEN_EXCESS * green + 0.005))


def stain_flags(image: RGB, mask: Array) -> list[str]:
    places = np.flatnonzero(mask)
    pixels = image.reshape(-1, 3).take(places[:: max(1, len(places) // 50_000)], 0)
    darkest = np.minimum(np.minimum(pixels[:, 0], pixels[:, 1]), pixels[:, 2])
    # Fat is mostly glass, and says nothing of the stain.
    stained = pixels[None, darkest <= np.median(darkest)]
    if eosin_share(stained) < MIN_EOSIN_SHARE:
        return ["not_he"]
    return ["odd_stain"] * (strangeness(Stain.of(stained)) > ODD_DEVIATIONS)
