"""How much detail an image holds, at two scales."""

import cv2

from metaphase.imaging.types import RGB, Array

FINE_UM = 1


def detail(image: RGB, mpp: float, size: tuple[int, int]) -> tuple[Array, Array]:
    """The mean absolute Laplacian at 1 µm and at 4 µm, as 8-bit maps of the given width and height."""
    grey, maps = cv2.extractChannel(image, 1), []
    for factor in (mpp / FINE_UM, 0.25):
        grey = cv2.resize(grey, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
        edges = cv2.convertScaleAbs(cv2.Laplacian(grey, cv2.CV_16S))
        maps.append(cv2.resize(edges, size, interpolation=cv2.INTER_AREA))
    return maps[0], maps[1]
