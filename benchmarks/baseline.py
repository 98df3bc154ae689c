"""What OpenSlide needs to read a slide's tissue at level 0."""

import time
from pathlib import Path

import openslide

from metaphase.imaging.mask import Mask
from metaphase.store.images import read_grey

READ_PX = 1920
"""Whole TIFF tiles, which is OpenSlide's fastest way."""
MOST_READS = 100


def read_with_openslide(path: Path, mask_file: Path) -> tuple[float, float]:
    """CPU seconds, and the share of the tissue that was read to find them.

    The squares with the most tissue are read, and their time is scaled to the area of the mask. So no glass is charged.
    """
    with openslide.OpenSlide(path) as slide:
        share = Mask(read_grey(mask_file) > 127, *slide.dimensions).coverage(READ_PX)
        rows, columns = (share >= 0.95 * share.max()).nonzero()
        squares = list(zip(columns.tolist(), rows.tolist(), strict=True))[:: -(-len(rows) // MOST_READS)]
        start = time.process_time()
        for column, row in squares:
            slide.read_region((column * READ_PX, row * READ_PX), 0, (READ_PX, READ_PX))
        read = float(len(squares) / share.sum())
        return (time.process_time() - start) / read, read
