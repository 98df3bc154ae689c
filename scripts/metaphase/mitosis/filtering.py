"""The second stage: classifiers give each candidate a calibrated probability.

In the cascade each network sees only the cells that the cheaper ones before it left open.
"""

import heapq
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from metaphase.core.settings import ClassifierSettings
from metaphase.imaging.matching import suppress
from metaphase.imaging.pixels import Pixels
from metaphase.imaging.types import RGB, Array, Points
from metaphase.mitosis.batches import BATCH, Batches, batches
from metaphase.mitosis.votes import all_logits, log_odds, mean_logits, mean_vote, vote, voters
from metaphase.models.cards import Calibration
from metaphase.models.loading import Classifier
from metaphase.models.network import logit, sigmoid

MIN_ENSEMBLE_BUDGET = 400
"""Under two CPU seconds. With less, a busy biopsy would be counted otherwise than its fields."""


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


def _odds(logits: Array, calibration: Calibration) -> Array:
    """N x 2: the calibrated log-odds of mitosis, and those of atypical as they are."""
    return np.column_stack([log_odds(logits[:, 0], calibration), logits[:, 1]])


def _by_student(classifier: Classifier, crops: RGB) -> Array:
    """The screen's verdict stands for what is plainly no mitosis."""
    assert classifier.student is not None
    card, odds, left = classifier.card, np.empty((len(crops), 2)), np.ones(len(crops), bool)
    if classifier.screen:
        odds = _odds(mean_logits([classifier.screen], crops), card.screen_calibration)
        left = sigmoid(odds[:, 0]) >= card.screened_below
    odds[left] = _odds(mean_logits([classifier.student], crops[left]), card.student_calibration)
    return odds


def _by_ensemble(classifier: Classifier, crops: RGB, student: Array) -> Array:
    """Members vote in turn, until a cell is no longer doubtful. The student stands in for those not asked."""
    card, panel = classifier.card, list(voters(classifier.ensemble))
    threshold = logit(np.array(card.threshold))
    doubt = logit(np.array(card.doubtful)) - threshold
    votes, left = np.repeat(student[None], len(panel), 0), np.ones(len(crops), bool)
    for number, (network, view) in enumerate(panel):
        votes[number, left] = _odds(vote(network, view, crops[left]), card.ensemble_calibration)
        # What the other votes can still change falls with the root of their number.
        low, high = threshold + doubt * np.sqrt(1 - (number + 1) / len(panel))
        so_far = votes[..., 0].mean(0)
        left &= (low <= so_far) & (so_far <= high)
    odds = mean_vote(votes)
    return np.where(np.isnan(odds), student, odds)


def _cascade(all_crops: Batches, count: int, classifier: Classifier, budget: int) -> tuple[Array, Array, int]:
    """The log-odds, which cells the ensemble saw (the `budget` most doubtful), and how many were doubtful."""
    card, odds, by_ensemble = classifier.card, np.empty((count, 2)), np.zeros(count, bool)
    threshold, doubtful = logit(np.array(card.threshold)), 0
    kept: list[tuple[float, int, RGB]] = []
    for batch, crops in all_crops:
        odds[batch] = _by_student(classifier, crops)
        probability = sigmoid(odds[batch, 0])
        for i in np.flatnonzero((probability >= card.doubtful[0]) & (probability <= card.doubtful[1])):
            doubtful += 1
            (heapq.heappush if len(kept) < budget else heapq.heappushpop)(
                kept, (-abs(odds[batch[i], 0] - threshold), batch[i], crops[i].copy())
            )
    for start in range(0, len(kept), BATCH):
        _, indexes, held = map(list, zip(*kept[start : start + BATCH], strict=True))
        odds[indexes], by_ensemble[indexes] = _by_ensemble(classifier, np.stack(held), odds[indexes]), True
    return odds, by_ensemble, doubtful


def score_candidates(
    pixels: Pixels,
    points: Points,
    area_mm2: float,
    classifier: Classifier,
    settings: ClassifierSettings,
    ready: Iterable[tuple[Points, RGB]] = (),
) -> Scores:
    """Every candidate gets a score. `pixels` and `points` are at the classifier's scale; `ready` has crops of them."""
    card, over_budget = classifier.card, 0
    crops = batches(pixels, points, card.crop_px, ready)
    if classifier.student is None or settings.mode == "ensemble":
        odds = _odds(all_logits(classifier.ensemble, crops, len(points)), card.ensemble_calibration)
        by_ensemble = np.ones(len(points), bool)
    elif settings.mode == "student":
        odds, by_ensemble, _ = _cascade(crops, len(points), classifier, 0)
    else:
        budget = max(MIN_ENSEMBLE_BUDGET, round(settings.ensemble_per_mm2 * area_mm2))
        odds, by_ensemble, doubtful = _cascade(crops, len(points), classifier, budget)
        over_budget = max(0, doubtful - budget)
    probability, atypical = sigmoid(odds).T
    return Scores(
        probability, atypical, by_ensemble, ~suppress(points, probability, card.merge_um / card.mpp), over_budget
    )
