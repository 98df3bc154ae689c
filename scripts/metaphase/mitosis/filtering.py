"""The second stage: classifiers give each candidate a calibrated probability."""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from metaphase.core.settings import ClassifierSettings
from metaphase.imaging.augment import turn
from metaphase.imaging.matching import suppress
from metaphase.imaging.pixels import Pixels, crops_at
from metaphase.imaging.types import RGB, Array, Points
from metaphase.models.cards import Calibration
from metaphase.models.loading import Classifier
from metaphase.models.network import Network, logit, sigmoid

BATCH = 32
BAND_PX = 256
MIN_ENSEMBLE_BUDGET = 400
"""Under two CPU seconds. With less, a busy biopsy would be counted otherwise than its fields."""
_VIEWS = 0, 6, 1, 7, 2, 4, 3, 5


@dataclass
class Scores:
    probability: Array
    atypical: Array
    """A probability, or NaN if the models do not give one."""
    by_ensemble: Array
    merged: Array
    """Part of a better-scored cell nearby, such as the other half of an anaphase."""
    over_budget: int
    """Doubtful cells that the student had to decide."""

    def table(self, points: Points) -> dict[str, Array]:
        return {
            "x": points[:, 0].round(1),
            "y": points[:, 1].round(1),
            "score": self.probability.round(4),
            "atypical_score": self.atypical.round(4),
            "by_ensemble": self.by_ensemble.astype(int),
            "merged": self.merged.astype(int),
        }


def mean_logits(networks: list[Network], crops: RGB) -> Array:
    """N x 2 log-odds of mitosis and of atypical. Each network and view sees another flip or turn."""
    mitosis: list[Array] = []
    atypical = []
    for network in networks:
        card, size = network.card, network.card.size_px or 0
        margin = (crops.shape[1] - size) // 2
        for _ in range(card.views):
            view = _VIEWS[len(mitosis) % len(_VIEWS)]
            logits = network.logits(turn(crops[:, margin : margin + size, margin : margin + size], view))
            mitosis.append(logits[:, card.mitosis])
            if card.atypical is not None:
                atypical.append(logits[:, card.atypical])
    return np.column_stack([np.mean(mitosis, 0), np.mean(atypical, 0) if atypical else np.full(len(crops), np.nan)])


def _batches(networks: list[Network], pixels: Pixels, points: Points) -> Iterator[tuple[Array, RGB]]:
    """Indexes and crops, band by band, so that each block of the image is decoded once."""
    size = max(network.card.size_px or 0 for network in networks)
    order = np.lexsort((points[:, 0], points[:, 1] // BAND_PX))
    for start in range(0, len(points), BATCH):
        yield order[start : start + BATCH], crops_at(pixels, points[order[start : start + BATCH]], size)


def logits_at(networks: list[Network], pixels: Pixels, points: Points) -> Array:
    logits = np.empty((len(points), 2))
    for batch, crops in _batches(networks, pixels, points):
        logits[batch] = mean_logits(networks, crops)
    return logits


def calibrated(logits: Array, calibration: Calibration) -> Array:
    return sigmoid(calibration.slope * logits + calibration.intercept)


def _cascade(pixels: Pixels, points: Points, classifier: Classifier, budget: int) -> tuple[Array, Array, int]:
    """The student's logits, the ensemble's for the `budget` most doubtful cells, and how many were doubtful."""
    assert classifier.student is not None
    card, student, ensemble = classifier.card, np.empty((len(points), 2)), np.full((len(points), 2), np.nan)
    kept: list[tuple[float, int, RGB]] = []
    doubtful = 0
    for batch, crops in _batches([classifier.student, *classifier.ensemble], pixels, points):
        student[batch] = mean_logits([classifier.student], crops)
        probability = calibrated(student[batch, 0], card.student_calibration)
        nearness = -np.abs(logit(probability) - logit(np.array(card.threshold)))
        for i in np.flatnonzero((probability >= card.doubtful[0]) & (probability <= card.doubtful[1])):
            doubtful += 1
            (heapq.heappush if len(kept) < budget else heapq.heappushpop)(
                kept, (nearness[i], batch[i], crops[i].copy())
            )
    for start in range(0, len(kept), BATCH):
        _, indexes, held = zip(*kept[start : start + BATCH], strict=True)
        ensemble[list(indexes)] = mean_logits(classifier.ensemble, np.stack(held))
    return student, ensemble, doubtful


def score_candidates(
    pixels: Pixels, points: Points, area_mm2: float, classifier: Classifier, settings: ClassifierSettings
) -> Scores:
    """Every candidate gets a score. `pixels` and `points` are at the classifier's scale."""
    card, over_budget = classifier.card, 0
    if classifier.student is None or settings.mode == "ensemble":
        student = ensemble = logits_at(classifier.ensemble, pixels, points)
    elif settings.mode == "student":
        student, ensemble, _ = _cascade(pixels, points, classifier, 0)
    else:
        budget = max(MIN_ENSEMBLE_BUDGET, round(settings.ensemble_per_mm2 * area_mm2))
        student, ensemble, doubtful = _cascade(pixels, points, classifier, budget)
        over_budget = max(0, doubtful - budget)
    by_ensemble = ~np.isnan(ensemble[:, 0])
    probability = np.where(
        by_ensemble,
        calibrated(ensemble[:, 0], card.ensemble_calibration),
        calibrated(student[:, 0], card.student_calibration),
    )
    atypical = sigmoid(np.where(np.isnan(ensemble[:, 1]), student[:, 1], ensemble[:, 1]))
    return Scores(
        probability, atypical, by_ensemble, ~suppress(points, probability, card.merge_um / card.mpp), over_budget
    )
