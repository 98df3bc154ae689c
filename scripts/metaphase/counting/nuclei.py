"""The part of the tissue that is rich in nuclei."""

import cv2
import numpy as np

from metaphase.imaging.types import Array

NEIGHBOURHOOD_UM = 80
RICH_SHARE = 0.15


def nuclei_rich(share: Array, mpp: float) -> Array:
    """Where nuclei cover at least `RICH_SHARE` of the neighbourhood. `share` is 0 to 255, at `mpp`."""
    side = 2 * round(NEIGHBOURHOOD_UM / mpp / 2) + 1
    return np.asarray(cv2.blur(share, (side, side)) >= 255 * RICH_SHARE)
