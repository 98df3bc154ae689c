"""From a thumbnail to its tissue."""

from dataclasses import dataclass

import numpy as np

from metaphase.core.settings import TissueSettings
from metaphase.imaging.types import RGB, Array
from metaphase.tissue.cleaning import clean
from metaphase.tissue.otsu import is_dark_field, otsu_mask


@dataclass(frozen=True)
class Segmentation:
    tissue: Array
    spoiled: Array
    """Tissue under pen, ink or a fold, where nothing can be counted."""
    dark_field: bool


def segment(image: RGB, mpp: float, settings: TissueSettings, threads: int) -> Segmentation:
    dark_field = is_dark_field(image)
    tissue = clean(otsu_mask(image, dark_field), mpp, settings.min_fragment_mm2, settings.max_hole_mm2)
    return Segmentation(tissue, np.zeros_like(tissue), dark_field)
