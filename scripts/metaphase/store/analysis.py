"""The pixels that the models see."""

import numpy as np

from metaphase.imaging import jpeg
from metaphase.imaging.pixels import BlockPixels
from metaphase.imaging.types import RGB
from metaphase.slides.plane import Plane
from metaphase.store.tiles import Tiles


def analysis_pixels(plane: Plane, tiles: Tiles | None) -> BlockPixels:
    """The plane after the JPEG coding of default tiles.

    Stored tiles that hold exactly those pixels save decoding the slide again. Anything else is read from the
    slide and coded in the same way, so no setting of the tiles can change a count.
    """
    size, stored = 256, {}
    if (
        tiles is not None
        and not tiles.synthetic
        and tiles.attributes["storage"] == "jpeg"
        and tiles.attributes["jpeg_quality"] == jpeg.ANALYSIS_QUALITY
        and tiles.attributes["downsample"] == plane.downsample
        and tiles.size_px % jpeg.BLOCK_PX == 0
    ):
        size = tiles.size_px
        positions = np.rint(tiles.coords / plane.downsample / size).astype(int).tolist()
        stored = {(column, row): index for index, (column, row) in enumerate(positions)}

    def load(column: int, row: int) -> RGB:
        if tiles is not None and (column, row) in stored:
            return tiles[stored[column, row]]
        return jpeg.round_trip(plane.read(column * size, row * size, size, size))

    return BlockPixels(plane.width, plane.height, (size, size), load)
