"""The baseline tissue mask: Otsu's threshold on saturation."""

import cv2
import numpy as np

from metaphase.imaging.types import RGB, Array

# Otsu always finds two classes. These bounds keep it from splitting bare glass, or an image that is all tissue.
LOWEST, HIGHEST = 14, 32
LOWEST_IN_THE_DARK = 12
BLACK = 40


def _otsu(values: Array) -> float:
    return cv2.threshold(values.reshape(1, -1), 0, 255, cv2.THRESH_OTSU)[0] if values.size else 0


def _unscanned(image: RGB) -> Array:
    """Readers fill what was never scanned with pure white."""
    return cv2.dilate(cv2.inRange(image, (250, 250, 250), (255, 255, 255)), np.ones((5, 5), np.uint8)) > 0


def is_dark_field(image: RGB) -> bool:
    """Fluorescence: mostly black, with no lit glass or pale stain in what was scanned."""
    sample = cv2.resize(image, [-(-side // 4) for side in image.shape[1::-1]], interpolation=cv2.INTER_NEAREST)
    scanned = ~_unscanned(sample)
    dark, lit = (cv2.inRange(sample, (low,) * 3, (high,) * 3)[scanned] > 0 for low, high in ((0, BLACK - 1), (91, 255)))
    return len(dark) > 0 and bool(dark.mean() > 0.4 and lit.mean() < 0.02)


def otsu_mask(image: RGB, dark_field: bool) -> Array:
    _, saturation, value = cv2.split(cv2.cvtColor(image, cv2.COLOR_RGB2HSV))
    if dark_field:
        scanned, value = ~_unscanned(image), cv2.medianBlur(value, 3)
        return scanned & (value > np.clip(_otsu(value[scanned]), LOWEST_IN_THE_DARK, BLACK))
    saturation = cv2.medianBlur(np.where(value < BLACK, 0, saturation), 3)
    return saturation > np.clip(_otsu(saturation), LOWEST, HIGHEST)
