"""The model's mask: found on a reduced image, with its edge placed on the finer one.

resources/browser/segment.js repeats these steps for the page, and a test holds the two together.
"""

import cv2
import numpy as np

from metaphase.imaging.types import RGB, Array
from metaphase.models.tissue import TissueCard, TissueModel

SMALL_IMAGE_PX = 256
MOST_ENLARGEMENT = 2
FLAT_VARIANCE = 36
"""In grey levels squared. Where the image varies less than this, it says little about the edge."""


def working_mpp(card: TissueCard, wanted: float | None, shape: tuple[int, ...], mpp: float) -> float:
    """An image that would shrink to a few pixels is run finer, as far as the model was trained for that."""
    working = wanted or card.mpp
    if card.finest_mpp:
        working = min(working, max(card.finest_mpp, max(shape[:2]) * mpp / SMALL_IMAGE_PX))
    return max(working, mpp / MOST_ENLARGEMENT)


def _stretched(values: Array, image: RGB) -> Array:
    shrinking = values.shape[1] > image.shape[1]
    return cv2.resize(values, image.shape[1::-1], interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def _refined(probability: Array, reduced: RGB, image: RGB) -> Array:
    """A guided filter: near an edge, the fine pixels that are darker than their coarse pixel are the tissue in it."""

    def mean(values: Array) -> Array:
        return cv2.blur(values, (3, 3), borderType=cv2.BORDER_REPLICATE)

    green = reduced[..., 1].astype(np.float32)
    level = mean(green)
    covariance, variance = mean(green * probability) - level * mean(probability), mean(green * green) - level * level
    slope = np.minimum(covariance / (variance + FLAT_VARIANCE), 0)
    fine = _stretched(slope, image)
    fine *= cv2.extractChannel(image, 1)
    fine += _stretched(probability - slope * green, image)
    return fine


def model_masks(image: RGB, mpp: float, model: TissueModel, wanted_mpp: float | None) -> tuple[Array, Array]:
    """Where there is tissue, and where there is something that would spoil it."""
    card = model.card
    scale = mpp / working_mpp(card, wanted_mpp, image.shape, mpp)
    size = [max(1, int(side * scale + 0.5)) for side in image.shape[1::-1]]
    reduced = cv2.resize(image, size, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_LINEAR)
    tissue, *spoiled = model.probabilities(reduced)
    found = (_refined(tissue, reduced, image) if scale < 1 else _stretched(tissue, image)) > card.threshold
    return found, _stretched(spoiled[0], image) > card.spoiled_threshold if spoiled else np.zeros_like(found)
