"""LazySlide: `find_tissues` and its GrandQC network; `iter.tile_images` with three of its readers."""

import lazyslide
import numpy as np
from harness import MPP, TILE_PX, main
from wsidata import TileSpec, open_wsi
from wsidata.io import add_tiles


def masks(method, task):
    slide = open_wsi(task.slide, store=None, reader="openslide")
    if method == "otsu":
        lazyslide.pp.find_tissues(slide, level=-1, to_hsv=True, filter_artifacts=False, detect_holes=False)
    else:
        lazyslide.seg.tissue(slide, model=method, device="cpu")
    return slide["tissues"].area.sum() / np.prod(slide.properties.shape)


def tiles(reader, task):
    slide = open_wsi(task.slide, store=None, reader=reader)
    spec = TileSpec.from_wsidata(slide, TILE_PX, mpp=MPP)
    add_tiles(slide, "tiles", np.array(task.corners), spec, np.zeros(len(task.corners), int))
    return (tile.image for tile in slide.iter.tile_images("tiles"))


main(masks, tiles)
