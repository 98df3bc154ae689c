"""Random fields."""

import cv2
import numpy as np

from metaphase.imaging.types import Array


def smooth_noise(shape: tuple[int, ...], scale_px: float, rng: np.random.Generator) -> Array:
    """About standard normal, with hills of about `scale_px`."""
    coarse = rng.standard_normal([int(side / scale_px) + 3 for side in shape], np.float32)
    return cv2.resize(coarse, None, fx=scale_px, fy=scale_px, interpolation=cv2.INTER_CUBIC)[: shape[0], : shape[1]]
