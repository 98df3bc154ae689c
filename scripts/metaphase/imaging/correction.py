"""Correcting an image for its exposure and stain, from its own glass and nuclei.

In optical density, red light is absorbed by haematoxylin alone, and what a pixel absorbs beyond a nucleus's colour is
eosin. Both scale with the amount of dye, so a faded copy of a slide is corrected to the same pixels as the slide.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from metaphase.imaging.exposure import USUAL_GLASS, Colour, exposed
from metaphase.imaging.mask import Mask
from metaphase.imaging.pixels import BlockPixels, Pixels
from metaphase.imaging.stain import OPTICAL_DENSITY, from_density, to_density
from metaphase.imaging.types import RGB, Array

USUAL_NUCLEI, USUAL_EOSIN = (0.95, 1.35, 0.68), 0.19
"""What every slide is brought to."""
NUCLEI_IN_REACH, DIMMEST_GLASS = (0.12, 3.2), 80
"""Beyond these, 8 bits hold too little of the chromatin."""
MOST_IMBALANCE = 2.5
"""Eosin is raised or lowered at most this much more than haematoxylin, or colour noise would be all that is left."""
MOST_BLUE = 0.7
"""Of the eosin in green light, as in nine tenths of val. Where a scanner clips green, cytoplasm would turn orange."""
LEAST_KEPT = 0.75
"""Of a channel's density. Dense chromatin saturates the sensor, seems to hold negative eosin, and would go cyan."""
NUCLEUS_UM, SURROUNDINGS_UM = 1.2, 5
PATCH_UM, PATCHES = 64, 320
HALF_TRUSTED_MM2 = 0.0005
"""A few cells say little of their slide: the correction from this area is applied by half."""

_STEP = 3.6 / 255
_TO_STEPS = np.rint(OPTICAL_DENSITY / _STEP).clip(0, 255).astype(np.uint8)
_FROM_STEPS = from_density(np.arange(256, dtype=np.float32)[None] * _STEP)[0]


def _density_of(colour: Colour) -> Array:
    return -np.log((np.array(colour) + 1) / 256)


@dataclass(frozen=True)
class Staining:
    glass: Colour
    """RGB, 0 to 255."""
    nuclei: Colour = USUAL_NUCLEI
    """The optical density of a typical nucleus over that of the glass, in red, green and blue light."""
    eosin: float = USUAL_EOSIN
    """The density in green light of the tissue around nuclei, less the part that is haematoxylin."""
    trust: float = 1
    eosin_blue: float = 0
    """As `eosin`, in blue light."""

    @property
    def beyond_reach(self) -> str:
        """Why no correction can restore the image, if so."""
        if max(self.glass) < DIMMEST_GLASS:
            return f"the scan is too dark to correct (glass at {max(self.glass):.0f} of 255). Scan it again"
        low, high = NUCLEI_IN_REACH
        if low <= self.nuclei[0] <= high:
            return ""
        return (
            f"the stain is too {'pale' if self.nuclei[0] < low else 'dark'} to correct (nuclei have an optical density "
            f"of {self.nuclei[0]:.2f}, where {low} to {high} is needed). Stain and scan it again"
        )

    @cached_property
    def _transform(self) -> tuple[Array, Array]:
        """The 3 x 4 matrix that corrects steps of density, and for each 8-bit value the fewest steps that it keeps."""
        nuclei, usual, glass = np.array(self.nuclei), np.array(USUAL_NUCLEI), _density_of(self.glass)
        red = float(np.clip(nuclei[0], *NUCLEI_IN_REACH))
        strength, hue = usual[0] / red, nuclei / nuclei[0] if nuclei[0] > 0 else usual / usual[0]
        eosin = np.clip(USUAL_EOSIN / max(self.eosin, 1e-3), strength / MOST_IMBALANCE, strength * MOST_IMBALANCE)
        gains = [[0], [eosin], [min(eosin, MOST_BLUE * USUAL_EOSIN / max(self.eosin_blue, 1e-3))]]
        linear = np.outer(usual, (1 / red, 0, 0)) + gains * (np.eye(3) - np.outer(hue, (1, 0, 0)))
        whole = np.column_stack([linear, (_density_of((USUAL_GLASS,) * 3) - linear @ glass) / _STEP])
        least = LEAST_KEPT * min(strength, eosin) ** self.trust * (OPTICAL_DENSITY - glass.max()) / _STEP
        return self.trust * whole + (1 - self.trust) * np.eye(3, 4), least.clip(0, 255).astype(np.uint8)

    def correct(self, image: RGB) -> RGB:
        """In 8-bit steps of density, which is several times as fast as floats."""
        matrix, least = self._transform
        steps = cv2.transform(cv2.LUT(image, _TO_STEPS), matrix)
        return cv2.LUT(cv2.max(steps, cv2.LUT(image, least), steps), _FROM_STEPS)

    def shown(self, pixels: Pixels, corrected: bool) -> Pixels:
        """What a model sees. One that was not trained on corrected images has only their exposure set."""

        def load(column: int, row: int) -> RGB:
            block = pixels.read(256 * column, 256 * row, 256, 256)
            return self.correct(block) if corrected else exposed(block, self.glass)

        return BlockPixels(pixels.width, pixels.height, (256, 256), load)


def _quantile(values: Array, weights: Array, share: float) -> float:
    order = np.argsort(values)
    total = np.cumsum(weights[order], dtype=np.float64)
    return float(values[order[np.searchsorted(total, share * total[-1])]])


def measure(patches: Iterable[tuple[RGB, Array]], mpp: float, glass: Colour) -> Staining:
    """From pieces of tissue, each with a mask of the pixels to go by.

    Pixels count as nuclear by the cube of how much darker they are than their surroundings. So the amount of stroma,
    fat or glass does not matter, and no threshold makes the result jump.
    """
    rows, area_mm2, clear = [], 0.0, _density_of(glass).astype(np.float32)
    for patch, usable in patches:
        size = [max(1, round(side * mpp)) for side in patch.shape[1::-1]]  # At 1 µm per pixel.
        density = cv2.resize(to_density(patch), size, interpolation=cv2.INTER_AREA)
        density = cv2.GaussianBlur(density, (0, 0), NUCLEUS_UM) - clear
        red, _, blue = cv2.split(density)
        kept = cv2.resize(usable.astype(np.uint8), size, interpolation=cv2.INTER_NEAREST) > 0
        # Blood and brown pigment absorb far more blue light than red.
        weight = (red - cv2.GaussianBlur(red, (0, 0), SURROUNDINGS_UM)).clip(0) ** 3 * (kept & (red > 0.6 * blue))
        around = cv2.GaussianBlur(weight, (0, 0), SURROUNDINGS_UM) * kept
        rows.append(np.dstack([density, weight, around])[::2, ::2].reshape(-1, 5))
        area_mm2 += np.count_nonzero(kept) / 1e6
    trust = round(area_mm2 / (area_mm2 + HALF_TRUSTED_MM2), 3)
    totals = np.array([row[:, 3].sum() for row in rows])
    if not totals.any():
        return Staining(glass, (0, 0, 0), 0, trust)
    # No patch counts for over twice a cellular one, or a rim of ink would outweigh all the nuclei.
    for row, total in zip(rows, totals + np.quantile(totals[totals > 0], 0.8), strict=True):
        row[:, 3:] /= total
    red, green, blue, weight, around = np.concatenate(rows).T
    nuclear = weight > 0
    level = _quantile(red[nuclear], weight[nuclear], 0.5)
    to_green, to_blue = (
        _quantile(other[nuclear] / red[nuclear].clip(1e-3), weight[nuclear], 0.5) for other in (green, blue)
    )
    eosin, in_blue = (
        round(_quantile(other - ratio * red, around, 0.8), 3) for other, ratio in ((green, to_green), (blue, to_blue))
    )
    nuclei = round(level, 3), round(level * to_green, 3), round(level * to_blue, 3)
    return Staining(glass, nuclei, eosin, trust, in_blue)


def staining_of(pixels: Pixels, mask: Mask | None, mpp: float, glass: Colour) -> Staining:
    """From patches spread evenly over `mask`, or over all of `pixels`."""
    mask, side = mask or Mask(np.ones((1, 1), bool), pixels.width, pixels.height), round(PATCH_UM / mpp)
    share = mask.coverage(side)
    corners = np.argwhere(share >= min(0.5, share.max()))[:, ::-1] * side
    corners = corners[(corners < (pixels.width, pixels.height)).all(1)]
    chosen = corners[np.linspace(0, len(corners) - 1, min(PATCHES, len(corners))).astype(int)]
    patches = (pixels.read(x, y, min(side, pixels.width - x), min(side, pixels.height - y)) for x, y in chosen.tolist())
    return measure(((patch, np.ones(patch.shape[:2], bool)) for patch in patches), mpp, glass)
