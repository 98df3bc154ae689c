"""The first stage: a detector searches all the tissue for anything that could be a mitosis."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from metaphase.imaging.detail import detail
from metaphase.imaging.mask import Mask
from metaphase.imaging.matching import suppress
from metaphase.imaging.pixels import Pixels, read_mirrored
from metaphase.imaging.types import RGB, Array, Points
from metaphase.imaging.windows import windows
from metaphase.mitosis.peaks import box_centres, find_peaks
from metaphase.mitosis.steadying import centred
from metaphase.models.loading import Detector
from metaphase.models.network import sigmoid

WINDOW_PX = 1024
OVERHEAD_PX = 200
"""A further window takes as long as searching a square of this side."""
CELL_PX = 32
PEAK_RADIUS_UM = 4
EDGE_UM = 2
"""A nucleus nearer than this to the edge of an image is cut, and with its mirror image looks like a mitosis."""


@dataclass
class Candidates:
    points: Points
    scores: Array
    maps: dict[str, Array]
    """In squares of `CELL_PX`, as 8 bits: `fine` and `coarse` detail, and the share of `nuclei` if it is given."""


def _search(detector: Detector, window: RGB, threshold: float) -> tuple[Points, Array, Array | None]:
    card = detector.card
    if card.kind == "boxes":
        boxes, scores = detector.boxes(window)
        return *box_centres(boxes[scores >= threshold], scores[scores >= threshold], card.suppression_iou), None
    logits = detector.network.logits(window[None])[0]
    radius = max(1, round(PEAK_RADIUS_UM / card.mpp / card.stride_px))
    cells, scores = find_peaks(sigmoid(logits[card.network.mitosis]), threshold, radius)
    return cells * card.stride_px, scores, None if card.network.nuclei is None else sigmoid(logits[card.network.nuclei])


def find_candidates(
    pixels: Pixels,
    mask: Mask | None,
    detector: Detector,
    threshold: float | None,
    on_found: Callable[[Points], None] | None = None,
) -> Candidates:
    """Search `pixels`, which are at the detector's scale, inside `mask` or else everywhere.

    `on_found` is given each window's peaks while its pixels are still cached. Not all of them become candidates.
    """
    card, context = detector.card, detector.card.context_px
    mask = mask or Mask(np.ones((1, 1), bool), pixels.width, pixels.height)
    if card.network.size_px:
        side = grain = card.network.size_px - 2 * context
    else:
        grain = math.lcm(CELL_PX, card.stride_px)
        side = math.ceil(WINDOW_PX / grain) * grain
    shape = [(length + side) // CELL_PX + 1 for length in (pixels.height, pixels.width)]
    maps: dict[str, Array] = defaultdict(lambda: np.zeros(shape, np.uint8))
    points, scores, edge = [np.empty((0, 2))], [np.empty(0)], EDGE_UM / card.mpp
    for box in windows(mask.coverage(grain) > 0, side // grain, context / grain, (OVERHEAD_PX / grain) ** 2):
        x, y, width, height = (grain * count for count in box)
        if x >= pixels.width or y >= pixels.height:
            continue
        window = read_mirrored(pixels, x - context, y - context, width + 2 * context, height + 2 * context)
        found, found_scores, share = _search(detector, window, card.threshold if threshold is None else threshold)
        # A peak on a seam is seen from both sides, at places that may differ by a rounding: keep both, and merge below.
        own = ((found >= context - 0.01) & (found < (context + width + 0.01, context + height + 0.01))).all(1)
        if card.centring_um:
            found[own] = centred(window, found[own], card.centring_um / card.mpp)
        found = np.add(found, (x - context, y - context))
        own &= ((found >= edge) & (found + edge <= (pixels.width, pixels.height))).all(1)
        points.append(found[own])
        scores.append(found_scores[own])
        if on_found:
            on_found(found[own])
        cells = np.s_[y // CELL_PX : (y + height) // CELL_PX, x // CELL_PX : (x + width) // CELL_PX]
        size = maps["fine"][cells].shape[::-1]
        maps["fine"][cells], maps["coarse"][cells] = detail(window[context:, context:][:height, :width], card.mpp, size)
        if share is not None:
            margin = context // card.stride_px
            inner = share[margin : share.shape[0] - margin, margin : share.shape[1] - margin]
            maps["nuclei"][cells] = 255 * cv2.resize(inner, size, interpolation=cv2.INTER_AREA)
    all_points, all_scores = np.concatenate(points), np.concatenate(scores)
    kept = mask.contains(all_points) & suppress(all_points, all_scores, PEAK_RADIUS_UM / card.mpp)
    return Candidates(all_points[kept], all_scores[kept], dict(maps))
