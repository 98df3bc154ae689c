"""Sketches: telling paint from canvas, and varying them."""

import cv2
import numpy as np

from metaphase.imaging.augment import turn
from metaphase.imaging.types import RGB, Array
from metaphase.synthesis.labels import MITOSIS

FAINTEST_PAINT = 24
"""Of 255. Less than this from the canvas is the grain of a JPEG or of paper."""
DARKEST_CANVAS = 45
"""Cream or light grey around much stronger paint is canvas."""


def _border(image: Array) -> Array:
    return np.concatenate([image[0], image[-1], image[:, 0], image[:, -1]])


def paint_in(image: RGB, opacity: Array, invert: bool) -> Array:
    """Where a sketch has tissue: any colour on a white or transparent canvas or, inverted, on a black one."""
    red, green, blue = cv2.split(image if invert else 255 - image)
    strength = cv2.multiply(cv2.max(cv2.max(red, green), blue), opacity.copy(), scale=1 / 255)
    if (_border(opacity) < 128).mean() > 0.1 and not (invert and strength.any()):
        strength = opacity.copy()  # On transparency, white is paint too.
    elif invert and strength.max() <= MITOSIS:  # A mask of 0 and 1, or a label map.
        strength = np.uint8(255) * (strength > 0)
    elif (tint := int(np.median(_border(strength)))) <= DARKEST_CANVAS and strength.max() > 2 * DARKEST_CANVAS:
        strength = cv2.subtract(strength, tint)
    paint = (strength >= FAINTEST_PAINT).astype(np.uint8)
    # A soft edge, or the ringing of a JPEG, is narrow and has under half the strength of the paint beside it.
    strong = strength >= cv2.dilate(strength, np.ones((9, 9), np.uint8)) // 2
    return (paint > 0) & (strong | (cv2.erode(paint, np.ones((5, 5), np.uint8)) > 0))


def vary(sketch: Array, size: int, rng: np.random.Generator) -> Array:
    """A square from a sketch, turned and zoomed at random, and mirrored where it reaches past the edge."""
    centre = rng.uniform(0.2, 0.8, 2) * sketch.shape[::-1]
    matrix = cv2.getRotationMatrix2D(centre.tolist(), rng.uniform(0, 360), rng.uniform(0.75, 1.4))
    matrix[:, 2] += size / 2 - centre
    varied = cv2.warpAffine(sketch.astype(np.uint8) * 255, matrix, (size, size), borderMode=cv2.BORDER_REFLECT)
    return turn(varied[..., None], int(rng.integers(8)))[..., 0] > 127
