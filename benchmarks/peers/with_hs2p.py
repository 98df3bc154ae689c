"""hs2p: `resolve_tissue_mask`; its stream of tiles, cut from larger reads, with three of its readers."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from harness import LEVEL0_PX, MPP, TILE_PX, main
from hs2p import SegmentationConfig, SlideSpec, TilingConfig, tile_slide
from hs2p.tiling.mask import resolve_tissue_mask
from hs2p.wsi.reader import open_slide
from hs2p.wsi.streaming.stream import iter_tile_arrays_from_result


def masks(method, task):
    with open_slide(task.slide, "cucim") as slide:
        found = resolve_tissue_mask(slide=slide, segmentation=SegmentationConfig(method=method, downsample=64))
    return (found.tissue_mask > 0).mean()


def tiles(backend, task):
    """The stream takes only a result of `tile_slide`, whose own tiles are swapped for those of the task."""
    tiling = TilingConfig(
        backend=backend, requested_spacing_um=MPP, requested_tile_size_px=TILE_PX, tolerance=0.05, overlap=0.0
    )
    result = tile_slide(
        SlideSpec(sample_id="slide", image_path=Path(task.slide), spacing_at_level_0=MPP * TILE_PX / LEVEL0_PX),
        tiling=tiling,
        segmentation=SegmentationConfig(method="hsv", downsample=64),
    )
    x, y = np.array(sorted(task.corners)).T
    chosen = replace(result.tiles, x=x, y=y, tissue_fractions=np.ones(len(x)), tile_index=np.arange(len(x)))
    for tile in iter_tile_arrays_from_result(result=replace(result, tiles=chosen)):
        yield cv2.resize(tile, (TILE_PX, TILE_PX), interpolation=cv2.INTER_AREA)


main(masks, tiles)
