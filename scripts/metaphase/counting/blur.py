"""Finding what is too far out of focus to count."""

import cv2
import numpy as np

from metaphase.imaging.types import Array

NEIGHBOURHOOD_UM = 110
BLURRED_BELOW = 0.22
"""Fine over coarse detail: 0.35 to 1 in focus, and this at a defocus of about 2 µm. Pale stain does not change it."""
FEATURELESS_BELOW = 6
"""Coarse detail. Mucus, fat and glass have too little of it to judge."""


def blurred(fine: Array, coarse: Array, searched: Array, mpp: float) -> Array:
    """From the maps of `imaging.detail`, at `mpp`."""
    side = 2 * round(NEIGHBOURHOOD_UM / mpp / 2) + 1
    weight = searched.astype(np.float32)
    fine, coarse, weight = (cv2.blur(values * weight, (side, side)) for values in (fine, coarse, 1))
    return searched & (fine < BLURRED_BELOW * coarse) & (coarse > FEATURELESS_BELOW * weight)
