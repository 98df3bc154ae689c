"""Sketches: telling paint from canvas, and varying them."""

import cv2
import numpy as np

from metaphase.imaging.augment import turn
from metaphase.imaging.types import RGB, Array
from metaphase.synthesis.labels import MITOSIS

FAINTEST_PAINT = 24
"""Of 255. Less than this from the canvas is the grain of a JPEG or of paper."""


def paint_in(image: RGB, opacity: Array, invert: bool) -> Array:
    """Where a sketch has tissue: any colour on a white or transparent canvas or, inverted, on a black one."""
    strength = image.max(2) if invert else 255 - image.min(2)
    if invert and strength.max() <= MITOSIS:  # A mask of 0 and 1, or a label map.
        strength = np.uint8(255) * (strength > 0)
    strength = cv2.multiply(strength, opacity.copy(), scale=1 / 255)
    if strength.max() < FAINTEST_PAINT and opacity.min() < 128:  # Paint of the canvas's colour, on transparency.
        strength = opacity.copy()
    # Half of the strongest paint nearby: the middle of a soft edge, and above the ringing of a JPEG.
    return (strength >= FAINTEST_PAINT) & (strength >= cv2.dilate(strength, np.ones((9, 9), np.uint8)) // 2)


def vary(sketch: Array, size: int, rng: np.random.Generator) -> Array:
    """A square from a sketch, turned and zoomed at random, and mirrored where it reaches past the edge."""
    centre = rng.uniform(0.2, 0.8, 2) * sketch.shape[::-1]
    matrix = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), rng.uniform(0.75, 1.4))
    matrix[:, 2] += size / 2 - centre
    varied = cv2.warpAffine(sketch.astype(np.uint8) * 255, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)
    return turn(varied[..., None], int(rng.integers(8)))[..., 0] > 127
