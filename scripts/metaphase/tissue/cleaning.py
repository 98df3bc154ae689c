"""Dropping specks from a mask, and filling its small holes."""

import cv2
import numpy as np

from metaphase.imaging.types import Array


def _without_small(mask: Array, min_px: float, connectivity: int) -> Array:
    """Areas are summed over runs of equal pixels, which is several times quicker than OpenCV's statistics."""
    _, labels = cv2.connectedComponents(np.ascontiguousarray(mask, np.uint8), connectivity=connectivity)
    changes = np.ones(mask.shape, bool)
    np.not_equal(mask[:, 1:], mask[:, :-1], out=changes[:, 1:])
    starts = np.flatnonzero(changes)
    parts, lengths = labels.ravel()[starts], np.diff(starts, append=mask.size)
    large = np.bincount(parts, lengths) >= min_px
    large[0] = False
    return large[parts].repeat(lengths).reshape(mask.shape)


def clean(mask: Array, mpp: float, min_fragment_mm2: float, max_hole_mm2: float) -> Array:
    pixel_mm2 = mpp**2 / 1e6
    # The limits shrink for an image so small that all its glass would pass for a hole, or all of it for a speck.
    filled = ~_without_small(~mask, min(max_hole_mm2 / pixel_mm2, mask.size / 10), 4)
    return _without_small(filled, min(min_fragment_mm2 / pixel_mm2, mask.size * 0.9), 8)
