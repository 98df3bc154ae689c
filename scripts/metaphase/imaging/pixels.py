"""Images too large to hold, read by the window."""

from collections import OrderedDict
from collections.abc import Callable
from typing import Protocol

import cv2
import numpy as np

from metaphase.imaging.types import RGB, Points

WHITE = 255
CACHE_BYTES = 192 * 2**20
"""Holds a band of blocks across the widest slides, so reading row by row decodes each block once."""


class Pixels(Protocol):
    width: int
    height: int

    def read(self, x: int, y: int, width: int, height: int) -> RGB:
        """A window that starts inside the image. Callers must not write to it."""


class ArrayPixels:
    def __init__(self, image: RGB) -> None:
        self.image = image
        self.height, self.width = image.shape[:2]

    def read(self, x: int, y: int, width: int, height: int) -> RGB:
        return self.image[y : y + height, x : x + width]


class BlockPixels:
    """An image made of equal blocks, each loaded when needed and kept for a while. Beyond its edges it is white."""

    def __init__(self, width: int, height: int, block: tuple[int, int], load: Callable[[int, int], RGB]) -> None:
        """`block` is a width and a height; `load` takes a column and a row."""
        self.width, self.height = width, height
        self._block_size = block
        self._load = load
        self._cache: OrderedDict[tuple[int, int], RGB] = OrderedDict()
        band = (width // block[0] + 2) * (1024 // block[1] + 2)
        self._capacity = max(4, min(band, CACHE_BYTES // (3 * block[0] * block[1])))

    def read(self, x: int, y: int, width: int, height: int) -> RGB:
        block_width, block_height = self._block_size
        right, bottom = min(x + width, self.width), min(y + height, self.height)
        inside = right == x + width and bottom == y + height
        left, top = x % block_width, y % block_height
        if inside and left + width <= block_width and top + height <= block_height:
            return self._block(x // block_width, y // block_height)[top : top + height, left : left + width]
        window = np.empty((height, width, 3), np.uint8)
        if not inside:
            window.fill(WHITE)
        if right <= x or bottom <= y:
            return window
        for block_y in range(y - top, bottom, block_height):
            y0, y1 = max(y, block_y), min(bottom, block_y + block_height)
            for block_x in range(x - left, right, block_width):
                x0, x1 = max(x, block_x), min(right, block_x + block_width)
                block = self._block(block_x // block_width, block_y // block_height)
                window[y0 - y : y1 - y, x0 - x : x1 - x] = block[
                    y0 - block_y : y1 - block_y, x0 - block_x : x1 - block_x
                ]
        return window

    def _block(self, column: int, row: int) -> RGB:
        key = column, row
        block = self._cache.get(key)
        if block is None:
            block = self._cache[key] = self._load(column, row)
            if len(self._cache) > self._capacity:
                self._cache.popitem(last=False)
        else:
            self._cache.move_to_end(key)
        return block


def read_mirrored(pixels: Pixels, x: int, y: int, width: int, height: int) -> RGB:
    """A window that overlaps the image, which is mirrored at its edges to fill the rest."""
    x0, y0 = max(x, 0), max(y, 0)
    x1, y1 = min(x + width, pixels.width), min(y + height, pixels.height)
    window = pixels.read(x0, y0, x1 - x0, y1 - y0)
    if window.shape[:2] == (height, width):
        return window
    return cv2.copyMakeBorder(window, y0 - y, y + height - y1, x0 - x, x + width - x1, cv2.BORDER_REFLECT)


def crops_at(pixels: Pixels, points: Points, size: int) -> RGB:
    """N square crops, each centred on its point."""
    crops = np.empty((len(points), size, size, 3), np.uint8)
    for crop, (x, y) in zip(crops, np.rint(points - size / 2).astype(int).tolist(), strict=True):
        crop[:] = read_mirrored(pixels, x, y, size, size)
    return crops


def resize(image: RGB, width: int, height: int) -> RGB:
    """Resample without aliasing, and without the softness of an area filter at ratios near one."""
    ratio = image.shape[1] / width
    if image.shape[:2] == (height, width):
        return image
    method = cv2.INTER_AREA if ratio > 1.4 else cv2.INTER_LINEAR if ratio >= 0.8 else cv2.INTER_CUBIC
    return cv2.resize(image, (width, height), interpolation=method)
