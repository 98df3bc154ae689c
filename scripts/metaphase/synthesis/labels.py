"""Label maps of real images, made by rule, and what the generator is told about them."""

import cv2
import numpy as np

from metaphase.imaging.stain import to_density
from metaphase.imaging.types import RGB, Array, Points

MPP = 0.5
COARSEST_MPP = 1.1
"""Coarser tiles show no nuclei to learn from or to take a stain from."""
GLASS, TISSUE, NUCLEUS, MITOSIS = range(4)
GLASS_GREY = 212
SMALLEST_NUCLEUS_PX, LARGEST_HOLE_PX, MITOSIS_REACH_PX = 20, 120, 14
USUAL_PALETTE = np.array([[238, 234, 239], [205, 142, 186], [108, 62, 136]], np.float32)
"""The colours of glass, tissue and nuclei."""


def _small(mask: Array, area_px: int) -> Array:
    _, parts, statistics, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    return mask & (statistics[:, cv2.CC_STAT_AREA] < area_px)[parts]


def _otsu(values: Array) -> float:
    return cv2.threshold(cv2.convertScaleAbs(values, alpha=100), 0, 1, cv2.THRESH_OTSU)[0] / 100


def tissue_in(image: RGB) -> Array:
    """The published fine mask: a threshold on grey."""
    return cv2.GaussianBlur(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), (0, 0), 0.8) < GLASS_GREY


def label_image(image: RGB, mitoses: Points | None = None) -> Array:
    """Nuclei are what absorbs red, as haematoxylin and DAB do and eosin does not. The image is at `MPP`."""
    labels = tissue_in(image).astype(np.uint8)
    if not labels.any():
        return labels
    density = to_density(image)
    dye = cv2.GaussianBlur((density[..., 0] - 0.15 * density[..., 1]).clip(0), (0, 0), 1)
    stained = dye[labels > 0]
    pale, dark = np.percentile(stained, (30, 95))
    # Otsu's threshold alone would split the collagen where there are no nuclei, and keep only the darkest of them.
    nuclei = dye > max(_otsu(np.minimum(stained, dark)), 1.15 * pale + 0.11)
    nuclei |= _small(~nuclei, LARGEST_HOLE_PX)
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (3, 3))
    nuclei = cv2.morphologyEx(nuclei.astype(np.uint8), cv2.MORPH_OPEN, disc) > 0
    labels[nuclei & ~_small(nuclei, SMALLEST_NUCLEUS_PX)] = NUCLEUS
    for x, y in () if mitoses is None else mitoses:
        distance = np.hypot(np.arange(image.shape[1]) - x, np.arange(image.shape[0])[:, None] - y)
        near = distance < MITOSIS_REACH_PX
        parts = cv2.connectedComponents((near & (dye > _otsu(dye[near]))).astype(np.uint8))[1]
        chromatin = (parts > 0) & np.isin(parts, parts[distance < MITOSIS_REACH_PX / 2])
        labels[(distance < MITOSIS_REACH_PX - 3) & (labels == NUCLEUS)] = TISSUE
        labels[chromatin] = MITOSIS
    return labels


def sketch_of(labels: Array) -> Array:
    """The published coarse mask: the fine one opened with 5 x 5 px, then closed with 10 x 10."""
    mask = cv2.morphologyEx((labels > GLASS).astype(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8))
    kernel = np.ones((10, 10), np.uint8)
    # A kernel of even size has no centre: with one anchor for both steps, the mask would shift.
    return cv2.erode(cv2.dilate(mask, kernel, anchor=(5, 5)), kernel, anchor=(4, 4)) > 0


def palette_of(image: RGB, labels: Array) -> Array:
    """The mean colours of glass, tissue and nuclei. What the image lacks is taken from `USUAL_PALETTE`."""
    palette = USUAL_PALETTE.copy()
    for label in (GLASS, TISSUE, NUCLEUS):
        own = (labels == label).astype(np.uint8)
        if own.sum() >= SMALLEST_NUCLEUS_PX:
            palette[label] = cv2.mean(image, own)[:3]
        elif label == NUCLEUS:
            palette[label] *= palette[TISSUE] / USUAL_PALETTE[TISSUE]
    return palette


def stain_of(image: RGB) -> Array | None:
    """The palette of an image, or None if it shows no tissue."""
    colourless = image[::2, ::2][np.ptp(image[::2, ::2], axis=2) < 12]
    glass = colourless[colourless[:, 1] > 150]
    # Some scanners' glass is darker than the threshold for tissue.
    gain = max(1.0, float(240 / np.median(glass))) if 80 * glass.size > image.size else 1
    labels = label_image(cv2.convertScaleAbs(image, alpha=gain))
    return palette_of(image, labels) if (labels == TISSUE).sum() >= SMALLEST_NUCLEUS_PX else None
