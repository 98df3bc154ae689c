"""Underexposed images, in which the detector would find next to nothing."""

import cv2
import numpy as np

from metaphase.imaging.pixels import BlockPixels, Pixels
from metaphase.imaging.types import RGB

DIM_BELOW, USUAL_WHITE, MOST_GAIN = 200, 235, 2.5


def gain_for(image: RGB) -> float:
    """1, unless even the brightest parts of a whole image or thumbnail are dim."""
    step = 1 + max(image.shape) // 512
    red, green, blue = image[::step, ::step].transpose(2, 0, 1)
    white = float(np.percentile(np.maximum(np.maximum(red, green), blue), 99.9))
    return 1 if white >= DIM_BELOW else round(min(MOST_GAIN, USUAL_WHITE / max(1, white)), 3)


def brightened(pixels: Pixels, gain: float) -> Pixels:
    def load(column: int, row: int) -> RGB:
        return cv2.convertScaleAbs(pixels.read(256 * column, 256 * row, 256, 256), alpha=gain)

    return pixels if gain == 1 else BlockPixels(pixels.width, pixels.height, (256, 256), load)
