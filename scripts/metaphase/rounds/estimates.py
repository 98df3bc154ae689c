"""Precision, recall and count bias of a cohort, from a weighted sample of its candidates.

A model predicts every candidate, and the answers add what it gets wrong, each weighted by the inverse of its chance of
being asked. So the totals are unbiased whatever the model's faults, and a good model makes them precise.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from metaphase.imaging.types import Array

Z = 1.96
FEWEST_ANSWERS = 10


@dataclass(frozen=True)
class Sample:
    """One row for each answer."""

    slide: Array
    """Indexes into the totals."""
    patient: Array
    truth: Array
    predicted: Array
    counted: Array
    weight: Array
    chance: Array

    def of(self, slides: Array) -> "Sample":
        return Sample(*(column[slides[self.slide]] for column in vars(self).values()))

    def error(self, coefficients: Array) -> tuple[float, float]:
        """How far a predicted total is too low, and the standard error of that.

        The variance is that of resampling patients. Few patients or answers can show no error by luck, so it is at
        least that of resampling answers, and what the predicted probabilities imply. It is itself an estimate, so the
        error is widened as by Student's t.
        """
        errors = self.weight * coefficients * (self.truth - self.predicted)
        open_share = (1 - np.minimum(self.chance, 1 / self.weight)).clip(0)  # None, if all were asked and answered.
        by_patient = np.bincount(np.unique(self.patient, return_inverse=True)[1], errors * np.sqrt(open_share))
        predicted = self.predicted.clip(0.5 / (len(errors) + 1) * self.counted, 1 - 0.5 / (len(errors) + 1))
        implied = ((self.weight * coefficients) ** 2 * open_share * predicted * (1 - predicted)).sum()
        error = np.sqrt(max(by_patient @ by_patient, open_share @ errors**2, implied))
        return float(errors.sum()), float(error * stdtrit(len(errors) - 1, 0.975) / Z)


def _with_interval(name: str, value: float, low: float, high: float) -> dict[str, float]:
    return {name: round(value, 4), f"{name}_low": round(low, 4), f"{name}_high": round(high, 4)}


def _share(name: str, value: float, error: float, right: Array, wrong: Array) -> dict[str, float]:
    """`right` and `wrong` are the answers for and against. An end that no answer speaks against stays open."""
    low, high = value - Z * error if right.any() else 0, value + Z * error if wrong.any() else 1
    return _with_interval(name, *np.clip([value, low, high], 0, 1).tolist())


def estimate(sample: Sample, counted: float, predicted_hits: float, predicted: float) -> dict[str, float]:
    """The totals are of the same slides: counted cells, the probabilities of those, and those of all candidates."""
    row: dict[str, float] = {"n_answers": len(sample.truth), "n_counted": round(counted)}
    if len(sample.truth) < FEWEST_ANSWERS:
        return row
    more_hits, hits_error = sample.error(sample.counted * 1.0)
    more_missed, _ = sample.error(1.0 - sample.counted)
    hits = float(np.clip(predicted_hits + more_hits, 0, counted))
    total = hits + max(0, predicted - predicted_hits + more_missed)
    true, missed = sample.truth[sample.counted], sample.truth[~sample.counted]
    row |= _share("precision", hits / counted, hits_error / counted, true, 1 - true) if counted else {}
    if total >= 0.5:
        spread = float(np.exp(min(5, Z * sample.error(np.ones(len(sample.truth)))[1] / total)))
        row |= _share("recall", hits / total, sample.error(sample.counted - hits / total)[1] / total, true, missed)
        row |= _with_interval("count_bias", *(counted / total * factor - 1 for factor in (1, 1 / spread, spread)))
        row |= _with_interval("mitoses", total, total / spread, total * spread)
    return row
