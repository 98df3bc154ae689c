"""Setting both thresholds together, for an unbiased count at a realistic prevalence."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize

from metaphase.core.errors import UsageError
from metaphase.evaluation.fields import Field
from metaphase.evaluation.outcomes import framed
from metaphase.imaging.exposure import gain_for
from metaphase.imaging.matching import HIT_UM, suppress
from metaphase.imaging.types import Array
from metaphase.mitosis.batches import batches
from metaphase.mitosis.candidates import find_candidates
from metaphase.mitosis.votes import all_logits, log_odds
from metaphase.models.cards import Calibration
from metaphase.models.loading import Classifier, Detector
from metaphase.models.network import logit, sigmoid
from metaphase.slides.plain import as_slide
from metaphase.slides.plane import Plane
from metaphase.store.analysis import analysis_pixels

LOWEST_DETECTOR_THRESHOLD = 0.03
DETECTOR_RECALL = 0.955
RECALL_TOLERANCE = 0.005
DOUBT_DEVIATIONS = 1.5
SCREEN_DEVIATIONS = 2.5
NOT_FOUND = -30.0


@dataclass
class Evidence:
    """Rows of the detector's score, and the logits of the student, the ensemble and the screen."""

    mitoses: Array
    """One row for each labelled mitosis."""
    others: Array
    """One for each other candidate in the whole fields."""
    area_mm2: float
    unlabelled_per_mm2: float


def gather(fields: list[Field], detector: Detector, classifier: Classifier) -> Evidence:
    assert classifier.student
    assert classifier.screen
    mitoses, others, area, unlabelled = [], [], 0.0, 0.0
    for field, image in map(framed, fields):
        plane = Plane(as_slide(image, field.path), detector.card.mpp / field.mpp)
        pixels = analysis_pixels(plane, None, gain_for(image))
        found = find_candidates(pixels, None, detector, LOWEST_DETECTOR_THRESHOLD)
        logits = [
            all_logits(networks, batches(pixels, found.points, classifier.card.crop_px), len(found.points))[:, 0]
            for networks in ([classifier.student], classifier.ensemble, [classifier.screen])
        ]
        rows = np.column_stack([found.scores, *logits])
        kept = suppress(found.points, rows[:, 2], classifier.card.merge_um / classifier.card.mpp)
        for point in field.mitoses:
            near = np.hypot(*(found.points * plane.downsample - point).T) * field.mpp <= HIT_UM
            mitoses.append(rows[near].max(0) if near.any() else [0, *[NOT_FOUND] * len(logits)])
            kept &= ~near
        if not field.is_crop:
            field_mm2 = image.shape[0] * image.shape[1] * field.mpp**2 / 1e6
            others.append(rows[kept])
            area, unlabelled = area + field_mm2, unlabelled + field_mm2 * field.unlabelled_per_mm2
    if not area:
        raise UsageError("The val split has only crops. Thresholds need whole fields too.")
    return Evidence(np.array(mitoses), np.concatenate(others), area, unlabelled / area)


def _after_detector(evidence: Evidence, threshold: float) -> Evidence:
    mitoses = evidence.mitoses.copy()
    mitoses[mitoses[:, 0] < threshold, 1:] = NOT_FOUND
    return replace(evidence, mitoses=mitoses, others=evidence.others[evidence.others[:, 0] >= threshold])


def unbiased_logit(evidence: Evidence, prevalence: float) -> tuple[float, float]:
    """The ensemble's threshold at which false cells make up for missed ones, and the recall there.

    The fields' unlabelled mitoses are among `others`, so only the rest of the prevalence is added to them.
    """
    true, other = evidence.mitoses[:, 2], evidence.others[:, 2]
    logits = np.concatenate([true[true > NOT_FOUND], other, [0.0]])
    added = (prevalence - evidence.unlabelled_per_mm2) / len(true)
    weights = np.concatenate(
        [np.full((true > NOT_FOUND).sum(), added), np.full(len(other), 1 / evidence.area_mm2), [0]]
    )
    order = np.argsort(-logits)
    last = min(int(np.searchsorted(np.cumsum(weights[order]), prevalence - 1e-9)), len(logits) - 1)
    return float(logits[order[last]]), float(np.mean(true >= logits[order[last]]))


def fit_probability(evidence: Evidence, column: int, prevalence: float) -> Calibration:
    """Platt's scaling at this prevalence, allowing for the share of mitoses that has no label (Elkan and Noto)."""
    true, other = evidence.mitoses[:, column], evidence.others[:, column]
    labelled = 1 - evidence.unlabelled_per_mm2 / prevalence
    weight, true = labelled * prevalence * evidence.area_mm2 / len(true), true[true > NOT_FOUND]

    def loss(line: Array) -> float:
        hit, miss = (labelled * sigmoid(line[0] * logits + line[1]) for logits in (true, other))
        # The prior keeps a small, separable val set from giving probabilities of 0 and 1.
        return float(-weight * np.log(hit + 1e-12).sum() - np.log(1 - miss + 1e-12).sum() + 2 * (line[0] - 1) ** 2)

    slope, intercept = minimize(loss, [1, -1], bounds=[(0.1, 5), (-15, 15)]).x
    return Calibration(slope=round(slope, 3), intercept=round(intercept, 3))


def calibrate(evidence: Evidence, prevalence: float) -> tuple[dict[str, object], dict[str, object]]:
    """New values for the detector's card and for the classifier's.

    The detector's threshold is the highest that keeps `DETECTOR_RECALL` and costs the unbiased count no recall.
    """
    if prevalence <= evidence.unlabelled_per_mm2:
        raise UsageError(
            f"The prevalence must be over {evidence.unlabelled_per_mm2:.1f} per mm², the unlabelled mitoses of val."
        )
    grid = np.arange(LOWEST_DETECTOR_THRESHOLD, 0.9, 0.01).round(2)
    recalls = np.array([unbiased_logit(_after_detector(evidence, threshold), prevalence)[1] for threshold in grid])
    allowed = (evidence.mitoses[:, :1] >= grid).mean(0) >= DETECTOR_RECALL
    allowed[0] = True
    detector_threshold = float(grid[allowed & (recalls >= recalls[allowed].max() - RECALL_TOLERANCE)].max())
    evidence = _after_detector(evidence, detector_threshold)
    student, ensemble, screen = (fit_probability(evidence, column, prevalence) for column in (1, 2, 3))
    threshold = sigmoid(log_odds(np.array(unbiased_logit(evidence, prevalence)[0]), ensemble))
    rows = np.concatenate([evidence.mitoses, evidence.others])
    near = rows[np.abs(log_odds(rows[:, 2], ensemble) - logit(threshold)) < 3]

    def deviation(column: int, calibration: Calibration) -> float:
        """From the ensemble's log-odds, for cells near the threshold."""
        errors = log_odds(near[:, column], calibration) - log_odds(near[:, 2], ensemble)
        return float(np.sqrt(np.mean(errors**2))) if len(near) >= 10 else 2

    margin = DOUBT_DEVIATIONS * deviation(1, student)
    screened = sigmoid(logit(threshold) - max(margin, SCREEN_DEVIATIONS * deviation(3, screen)))
    return {"threshold": detector_threshold}, {
        "threshold": round(float(threshold), 3),
        "student_calibration": student,
        "ensemble_calibration": ensemble,
        "screen_calibration": screen,
        "screened_below": math.floor(1e4 * screened) / 1e4,
        "doubtful": tuple(sigmoid(logit(threshold) + np.array([-margin, margin])).round(3).tolist()),
    }
