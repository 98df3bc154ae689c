"""From heat maps and boxes to points."""

import cv2
import numpy as np

from metaphase.imaging.types import Array, Points


def find_peaks(heat: Array, threshold: float, radius: int = 1) -> tuple[Points, Array]:
    """The local maxima of a probability map, in its cells, each moved to the centroid of its neighbourhood."""
    heat = heat.astype(np.float32, copy=False)
    side = 2 * radius + 1
    rows, columns = np.nonzero(
        (heat >= threshold) & (heat > 0) & (heat == cv2.dilate(heat, np.ones((side, side), np.uint8)))
    )
    steps = np.arange(side)
    around = np.pad(heat, radius).astype(np.float64)[
        rows[:, None, None] + steps[:, None], columns[:, None, None] + steps
    ]
    weights = around**2 / (around**2).sum((1, 2), keepdims=True)
    offsets = np.column_stack([weights.sum(1) @ steps, weights.sum(2) @ steps]) - radius
    return np.column_stack([columns, rows]) + 0.5 + offsets, heat[rows, columns]


def box_centres(boxes: Array, scores: Array, iou: float) -> tuple[Points, Array]:
    """The centres and scores of the boxes (x1, y1, x2, y2) that survive non-maximum suppression."""
    sized = np.column_stack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    kept = np.array(cv2.dnn.NMSBoxes(sized.tolist(), scores.tolist(), 0, iou), int)
    return (boxes[kept, :2] + boxes[kept, 2:]) / 2, scores[kept]
