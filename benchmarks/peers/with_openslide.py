"""A plain OpenSlide loop: Otsu's threshold on the saturation of the last level, and one `read_region` a tile."""

import cv2
import numpy as np
import openslide
from harness import LEVEL0_PX, TILE_PX, main


def masks(_, task):
    with openslide.OpenSlide(task.slide) as slide:
        image = np.asarray(slide.read_region((0, 0), slide.level_count - 1, slide.level_dimensions[-1]))
    saturation = cv2.medianBlur(cv2.cvtColor(image[..., :3], cv2.COLOR_RGB2HSV)[..., 1], 7)
    return cv2.threshold(saturation, 0, 1, cv2.THRESH_OTSU)[1].mean()


def tiles(_, task):
    with openslide.OpenSlide(task.slide) as slide:
        for corner in task.corners:
            region = np.asarray(slide.read_region(corner, 0, (LEVEL0_PX, LEVEL0_PX)))
            yield cv2.resize(region, (TILE_PX, TILE_PX), interpolation=cv2.INTER_AREA)[..., :3]


main(masks, tiles)
