"""TIAToolbox: its Otsu masker and its GrandQC tissue network; `read_rect` with two of its readers."""

from functools import cache

import numpy as np
import torch
from harness import MPP, TILE_PX, main
from tiatoolbox.models.architecture.grandqc import GrandQCModel
from tiatoolbox.wsicore.wsireader import OpenSlideWSIReader, TIFFWSIReader

GRANDQC_MPP, GRANDQC_STRIDE = 10, 32


@cache
def grandqc():
    """With random weights, which take the same time and need no download. Its masks therefore mean nothing."""
    torch.set_flush_denormal(True)
    return GrandQCModel()


def masks(method, task):
    reader = OpenSlideWSIReader(task.slide)
    if method == "otsu":
        return reader.tissue_mask("otsu", reader.info.level_count - 1, "level").img.mean()
    # One pass over the whole thumbnail: the toolbox's own engine overlaps its patches, which is four times the work.
    image, model = reader.slide_thumbnail(GRANDQC_MPP, "mpp"), grandqc()
    image = np.pad(image, [*((0, -side % GRANDQC_STRIDE) for side in image.shape[:2]), (0, 0)], "edge")
    return model.postproc(model.infer_batch(model, torch.from_numpy(model.preproc(image)[None]), device="cpu")).mean()


def tiles(variant, task):
    reader = {"openslide": OpenSlideWSIReader, "tifffile": TIFFWSIReader}[variant](task.slide)
    for corner in task.corners:
        yield reader.read_rect(corner, (TILE_PX, TILE_PX), MPP, "mpp", interpolation="area")


main(masks, tiles)
