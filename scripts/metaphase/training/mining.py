"""The cells that batches are drawn from, and how hard negatives come to be drawn more often."""

from dataclasses import dataclass, replace

import numpy as np

from metaphase.imaging.types import Array, Points
from metaphase.training.images import Image
from metaphase.training.networks import MPP
from metaphase.training.views import EDGE_MARGIN_PX

CLEAR_PX = 8.5 / MPP
"""Nearer than this to a mitosis, a place is not a negative: it may be the other half of an anaphase."""
SAME_CELL_PX = 3.5 / MPP


def distances(points: Points, others: Points) -> Array:
    """From each point to the nearest of `others`."""
    if not len(others):
        return np.full(len(points), np.inf)
    return np.sqrt(((points[:, None] - others) ** 2).sum(2).min(1))


@dataclass
class Cells:
    image: Array
    """Indexes into the list of images."""
    points: Points
    weight: Array
    """Relative chance of being drawn."""

    def __len__(self) -> int:
        return len(self.image)

    @classmethod
    def gather(cls, points_by_image: list[Points]) -> "Cells":
        image = np.repeat(np.arange(len(points_by_image)), [len(points) for points in points_by_image])
        return cls(image, np.concatenate(points_by_image), np.ones(len(image)))

    def draw(self, count: int, rng: np.random.Generator) -> Array:
        total = np.cumsum(self.weight)
        return np.searchsorted(total, rng.random(count) * total[-1], side="right")


def mitoses_of(images: list[Image]) -> Cells:
    """All labelled mitoses. Those of a case with many are each drawn less often."""
    cells = Cells.gather([image.mitoses for image in images])
    _, case, counts = np.unique([images[i].field.case for i in cells.image], return_inverse=True, return_counts=True)
    return replace(cells, weight=np.maximum(counts[case], 40) ** -0.4 * [images[i].field.weight for i in cells.image])


def is_negative(image: Image, points: Points) -> Array:
    inside = (points >= EDGE_MARGIN_PX) & (points <= np.array(image.pixels.shape[1::-1]) - EDGE_MARGIN_PX)
    return inside.all(1) & (distances(points, image.mitoses) > CLEAR_PX)


def is_certain(images: list[Image], cells: Cells) -> Array:
    """Which negatives cannot be an unlabelled mitosis."""
    certain = np.zeros(len(cells), bool)
    starts = np.searchsorted(cells.image, np.arange(len(images) + 1))
    for image, start, stop in zip(images, starts, starts[1:], strict=False):
        labelled = distances(cells.points[start:stop], image.lookalikes) < SAME_CELL_PX
        certain[start:stop] = labelled | (image.field.unlabelled_per_mm2 == 0)
    return certain


def reweigh(images: list[Image], negatives: Cells, scores: Array) -> Cells:
    """Favour high scores, but give no weight to as many of the very highest as each set has unlabelled mitoses."""
    weight = (0.03 + np.minimum(scores, 0.6)) * np.array([image.field.weight for image in images])[negatives.image]
    domains = np.array([image.field.domain for image in images])
    expected = np.array([image.field.unlabelled_per_mm2 * image.area_mm2 for image in images])
    uncertain = ~is_certain(images, negatives)
    for domain in np.unique(domains):
        members = np.flatnonzero((domains == domain)[negatives.image] & uncertain)
        weight[members[np.argsort(-scores[members])[: round(expected[domains == domain].sum())]]] = 0
    return replace(negatives, weight=weight)
