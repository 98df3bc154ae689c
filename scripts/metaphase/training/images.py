"""Labelled fields at the networks' scale, ready to sample from."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from metaphase.evaluation.fields import Field
from metaphase.imaging.exposure import gain_for
from metaphase.imaging.pixels import resize
from metaphase.imaging.stain import Stain
from metaphase.imaging.types import RGB, Array, Points
from metaphase.training.networks import MPP, STRIDE_PX

MAPPED_ABOVE_BYTES = 2**21


@dataclass
class Image:
    field: Field
    pixels: RGB
    stain: Stain
    mitoses: Points
    lookalikes: Points
    nuclei: Array | None
    """The share of nucleus around each pixel, 0 to 255."""

    @property
    def area_mm2(self) -> float:
        return self.pixels.shape[0] * self.pixels.shape[1] * MPP**2 / 1e6


def _load(field: Field, scratch: Path) -> Image:
    full = field.read()
    pixels = resize(full, round(full.shape[1] * field.mpp / MPP), round(full.shape[0] * field.mpp / MPP))
    scale = full.shape[1] / pixels.shape[1]
    if not field.is_crop:  # A crop of dense tissue has nothing white to judge the exposure by.
        pixels = cv2.convertScaleAbs(pixels, alpha=gain_for(full))
    nuclei = None
    if field.nuclei_mask:
        mask = cv2.resize(cv2.imread(str(field.nuclei_mask), 0), pixels.shape[1::-1], interpolation=cv2.INTER_AREA)
        nuclei = cv2.blur(mask, (STRIDE_PX, STRIDE_PX))
    stain = Stain.of(pixels)
    if pixels.nbytes > MAPPED_ABOVE_BYTES:  # MIDOG++ would otherwise hold 6 GB.
        np.save(scratch, pixels)
        pixels = np.load(scratch, mmap_mode="r")
    return Image(field, pixels, stain, field.mitoses / scale, field.lookalikes / scale, nuclei)


def load_images(fields: list[Field], scratch: Path) -> list[Image]:
    images = [_load(field, scratch / f"{index}.npy") for index, field in enumerate(fields)]
    # One crop's statistics are swayed by its mitosis, so crops share those of their case.
    cases = defaultdict(list)
    for image in images:
        if image.field.is_crop:
            cases[image.field.case].append(image)
    for crops in cases.values():
        stain = Stain(np.mean([c.stain.mean for c in crops], 0), np.mean([c.stain.spread for c in crops], 0))
        for crop in crops:
            crop.stain = stain if len(crops) < 30 else crop.stain  # Larger groups mix slides.
    return images
