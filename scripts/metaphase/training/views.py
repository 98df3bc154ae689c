"""Random views of a place in an image. Positives and negatives go through the same changes."""

from dataclasses import dataclass

import cv2
import numpy as np

from metaphase.imaging import jpeg
from metaphase.imaging.augment import augment
from metaphase.imaging.stain import from_density, to_density
from metaphase.imaging.types import RGB, Array, Points
from metaphase.training import lookalikes
from metaphase.training.images import Image
from metaphase.training.networks import CROP_PX

EDGE_MARGIN_PX = 7
"""Cells nearer than this to the edge of an image are cut, and are not sampled."""
_GRAIN = np.random.default_rng(0).standard_normal((256, 256, 1), np.float32).repeat(3, 2)


@dataclass
class Placement:
    """Where a view lies in its image: an affine map into a box, which is mirrored at its edges."""

    matrix: Array
    corner: Array
    extent: Array

    def to_image(self, points: Points) -> Points:
        inside = (points @ self.matrix[:, :2].T + self.matrix[:, 2] - self.corner) % (2 * self.extent)
        return self.corner + np.minimum(inside, 2 * self.extent - inside)


def place(image: Image, centre: Array, size: int, rng: np.random.Generator, cut: float = 0) -> Placement:
    """A random flip, turn and zoom about `centre`.

    A cell from the rim of a crop always has a mirrored edge nearby. So that this does not mark it as a negative,
    other views get such an edge with probability `cut`.
    """
    exact = rng.random() < 0.4  # No resampling: as sharp as a slide is.
    angle = rng.integers(4) * np.pi / 2 if exact else rng.uniform(0, 2 * np.pi)
    step = 1 if exact else np.exp(rng.uniform(-0.27, 0.2))
    cos, sin, flip = step * np.cos(angle), step * np.sin(angle), rng.integers(2) * 2 - 1
    linear = np.array([[cos * flip, -sin], [sin * flip, cos]])
    centre = np.rint(centre) if exact else centre
    whole = np.array(image.pixels.shape[1::-1])
    low = np.clip(centre.astype(int) - size, 0, whole - 1)
    high = np.clip(centre.astype(int) + size, low + 1, whole)
    if rng.random() < cut:
        for axis in rng.permutation(2)[: 1 + (rng.random() < 0.3)]:
            reach = rng.integers(EDGE_MARGIN_PX + 1, 19)
            if rng.random() < 0.5:
                low[axis] = max(low[axis], int(centre[axis]) - reach)
            else:
                high[axis] = min(high[axis], int(centre[axis]) + reach)
    return Placement(np.column_stack([linear, centre - linear.sum(1) * size / 2]), low, high - low)


def render(image: Image, placement: Placement, size: int, rng: np.random.Generator, generated: bool = False) -> RGB:
    (x, y), (width, height) = placement.corner, placement.extent
    matrix = placement.matrix.copy()
    matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5 - placement.corner  # OpenCV counts from pixel centres.
    view = cv2.warpAffine(
        image.pixels[y : y + height, x : x + width], matrix, (size, size),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REFLECT,
    )  # fmt: skip
    if generated:
        view = lookalikes.paint(view, rng)
    elif size == CROP_PX and rng.random() < 0.2:  # Only a classifier's view is centred on its cell.
        view = lookalikes.vary_cell(view, rng)
    # The published radius of 1 to 3 px is at twice this resolution.
    view = augment(view, image.stain, rng, stain_probability=0.3, defocus_probability=0.3, defocus_px=(0.5, 1.5))
    return _vary_scanner(_vary_stain(view, rng) if rng.random() < 0.85 else view, rng)


def _vary_stain(view: RGB, rng: np.random.Generator) -> RGB:
    """Change the strength, hue, saturation and contrast of the dyes, and the colour of the light."""
    strength, saturation, contrast = np.exp(rng.normal(0, (0.22, 0.25, 0.14)))
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(rng.normal(0, 0.08, 3)) + rng.normal(0, 0.05, (3, 3))
    matrix = np.column_stack([strength * mix, rng.normal(0, 0.025, 3) + rng.normal(0, 0.04)])
    return from_density(cv2.transform(cv2.pow(to_density(view) + np.float32(1e-3), contrast), matrix))


def _vary_scanner(view: RGB, rng: np.random.Generator) -> RGB:
    if rng.random() < 0.2:  # Cameras on microscopes: little light, and flare that lifts the blacks.
        gain = rng.uniform(0.55, 1)
        view = cv2.convertScaleAbs(view, alpha=gain, beta=255 * (1 - gain) * rng.random())
    if rng.random() < 0.3:
        amount = rng.uniform(0.2, 1.3)
        view = cv2.addWeighted(view, 1 + amount, cv2.GaussianBlur(view, (5, 5), rng.uniform(0.7, 1.3)), -amount, 0)
    if rng.random() < 0.3:
        x, y = rng.integers(len(_GRAIN) - len(view), size=2)
        grain = _GRAIN[y : y + len(view), x : x + len(view)]
        view = cv2.addWeighted(view, 1, grain, rng.uniform(1, 5), 0, dtype=cv2.CV_8U)
    x, y = rng.integers(jpeg.BLOCK_PX, size=2)
    shifted = cv2.copyMakeBorder(view, y, 0, x, 0, cv2.BORDER_REPLICATE)
    return jpeg.round_trip(shifted, int(rng.integers(40, 90)) if rng.random() < 0.25 else jpeg.ANALYSIS_QUALITY)[y:, x:]
