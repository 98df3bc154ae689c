"""A large slide assembled from real fields that no model was trained on."""

import math
from pathlib import Path

import numpy as np

from metaphase.demo.svs import write_svs
from metaphase.evaluation.reference import read_reference
from metaphase.imaging.augment import turn
from metaphase.imaging.pixels import BlockPixels, resize

FIELD_UM = 240
GLASS = 242


def write_mosaic(path: Path, data: Path, area_mm2: float, mpp: float, codec: str) -> None:
    """Two round pieces of tissue, from MoNuSeg's TCGA fields, on glass."""
    side = round(FIELD_UM / mpp)
    fields = [field for field in read_reference(data, ("score",)) if field.domain == "monuseg"]
    images = [
        resize(field.read()[: round(FIELD_UM / field.mpp), : round(FIELD_UM / field.mpp)], side, side)
        for field in fields
    ]
    radius = math.sqrt(area_mm2 / 2 / math.pi) * 1000 / mpp
    width, height = round(4.8 * radius), round(2.4 * radius)
    steps = np.arange(side)

    def block(column: int, row: int) -> np.ndarray:
        rng = np.random.default_rng([column, row])
        x, y = (column * side + steps) % (width / 2) - width / 4, row * side + steps - height / 2
        tissue = x**2 + y[:, None] ** 2 <= radius**2
        return np.where(tissue[..., None], turn(images[rng.integers(len(images))], rng.integers(8)), np.uint8(GLASS))

    write_svs(path, BlockPixels(width, height, (side, side), block), mpp, codec=codec)
