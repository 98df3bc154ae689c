"""The second stage: classifiers give each candidate a calibrated probability."""

from dataclasses import dataclass

import numpy as np

from metaphase.core.settings import ClassifierSettings
from metaphase.imaging.augment import turn
from metaphase.imaging.pixels import Pixels, crops_at
from metaphase.imaging.types import RGB, Array, Points
from metaphase.mitosis.peaks import suppress
from metaphase.models.cards import Calibration
from metaphase.models.loading import Classifier
from metaphase.models.network import Network, logit, sigmoid

BATCH = 32
BAND_PX = 256
MIN_ENSEMBLE_BUDGET = 50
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


def logits_at(networks: list[Network], pixels: Pixels, points: Points) -> Array:
    size = max(network.card.size_px or 0 for network in networks)
    order = np.lexsort((points[:, 0], points[:, 1] // BAND_PX))
    logits = np.empty((len(points), 2))
    for start in range(0, len(points), BATCH):
        batch = order[start : start + BATCH]
        logits[batch] = mean_logits(networks, crops_at(pixels, points[batch], size))
    return logits


def calibrated(logits: Array, calibration: Calibration) -> Array:
    return sigmoid(calibration.slope * logits + calibration.intercept)


def score_candidates(
    pixels: Pixels, points: Points, area_mm2: float, classifier: Classifier, settings: ClassifierSettings
) -> Scores:
    """Every candidate gets a score. `pixels` and `points` are at the classifier's scale."""
    card = classifier.card
    probability, atypical = np.zeros(len(points)), np.full(len(points), np.nan)
    chosen, over_budget = np.arange(len(points)), 0
    if classifier.student and settings.mode != "ensemble":
        logits = logits_at([classifier.student], pixels, points)
        probability, atypical = calibrated(logits[:, 0], card.student_calibration), logits[:, 1]
        chosen = np.flatnonzero(
            (probability >= card.doubtful[0]) & (probability <= card.doubtful[1]) & (settings.mode == "cascade")
        )
        doubt = np.abs(logit(probability[chosen]) - logit(np.array(card.threshold)))
        budget = max(MIN_ENSEMBLE_BUDGET, round(settings.ensemble_per_mm2 * area_mm2))
        chosen, over_budget = chosen[np.argsort(doubt, kind="stable")[:budget]], max(0, len(chosen) - budget)
    logits = logits_at(classifier.ensemble, pixels, points[chosen])
    probability[chosen] = calibrated(logits[:, 0], card.ensemble_calibration)
    atypical[chosen] = np.where(np.isnan(logits[:, 1]), atypical[chosen], logits[:, 1])
    merged = ~suppress(points, probability, card.merge_um / card.mpp)
    return Scores(probability, sigmoid(atypical), np.isin(np.arange(len(points)), chosen), merged, over_budget)
