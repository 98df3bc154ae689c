"""histolab: `TissueMask`; `extract_tile` at level 0, then halved, as its own `mpp` option needs another library."""

import numpy as np
from harness import LEVEL0_PX, TILE_PX, main
from histolab.masks import TissueMask
from histolab.slide import Slide
from histolab.types import CoordinatePair


def masks(_, task):
    return TissueMask()(Slide(task.slide, ".")).mean()


def tiles(_, task):
    slide = Slide(task.slide, ".")
    for x, y in task.corners:
        right, bottom = min(x + LEVEL0_PX, slide.dimensions[0] - 1), min(y + LEVEL0_PX, slide.dimensions[1] - 1)
        tile = slide.extract_tile(CoordinatePair(x, y, right, bottom), (LEVEL0_PX, LEVEL0_PX), level=0)
        yield np.asarray(tile.image.convert("RGB").reduce(LEVEL0_PX // TILE_PX))


main(masks, tiles)
