"""Refitting the classifier's last layer on answers. It works on arrays, one slide at a time."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from metaphase.imaging.types import Array
from metaphase.mitosis.drawing import LEAST_SCORE, doubt
from metaphase.mitosis.filtering import DESCRIBED_FROM
from metaphase.models.logistic import fit_logistic, fit_without_each_fold, log_loss
from metaphase.models.network import logit, sigmoid

SLIDE_SPREADS = 0.01, 0.3, 0.5, 0.7, 1, 1.4, 2
"""The log-odds by which single slides may differ beyond what their features say."""
NARROWEST = 0.7
"""The least spread that an interval allows for."""
UNTYPICAL = 5
"""An answer weighs less once its cell was this many times likelier to be asked than its score now suggests."""
PLAUSIBLE = 2
"""The loss of log-likelihood at the end of a 95% interval."""
_TRIALS = (
    {},
    {"scale": 2.5},
    *({"scale": 2.5, "slide": 0.6, "site": 0.6, "embedding": spread} for spread in (0, 0.08, 0.25)),
    {"scale": 2.5, "embedding": 0.15},
)
"""The priors of each layer that is tried. The first changes nothing."""


@dataclass(frozen=True)
class Cells:
    """Candidates of one slide. A row may stand for `copies` that are plainly negative."""

    scores: Array
    counted: Array
    embeddings: Array
    copies: Array


def condensed(scores: Array, counted: Array, embeddings: Array, asked: Array) -> tuple[Cells, Array, Array]:
    """The cells, which candidates have a row of their own, and the rows of those `asked`. The last row has the rest.

    `asked` has indexes of candidates. A -1 is a place where there is none now, and gets a row with a score of 0.
    """
    single, is_gone = (scores >= DESCRIBED_FROM) | counted, asked < 0
    single[asked[~is_gone]] = True
    rows, extra, rest = np.flatnonzero(single), int(is_gone.sum()), scores[~single]
    cells = Cells(
        np.concatenate([scores[rows], np.zeros(extra), [rest.mean() if len(rest) else 0]]),
        np.concatenate([counted[rows], np.zeros(extra + 1, bool)]),
        np.concatenate([embeddings[rows], np.zeros((extra + 1, embeddings.shape[1]))]),
        np.append(np.ones(len(rows) + extra), len(rest)),
    )
    return cells, rows, np.where(is_gone, len(rows) + np.cumsum(is_gone) - 1, np.searchsorted(rows, asked))


@dataclass(frozen=True)
class Facts:
    """What is known of a whole slide."""

    site: int
    """Its number, from 0."""
    fold: int
    values: Array


def facts_of(cells: Cells, area_mm2: float, stain_and_scale: tuple[float, float, float], site: int, fold: int) -> Facts:
    """Prevalence differs a hundredfold between slides, and shows in how a slide's own scores are spread."""
    total, sure = (cells.copies @ cells.scores**power for power in (1, 2))
    shape = (sure + 0.25) / (total + 0.5), (total + 0.5) / area_mm2, (cells.copies.sum() + 1) / area_mm2
    return Facts(site, fold, np.log(np.maximum([*shape, *stain_and_scale], 1e-3)) * (2, 0.7, 1, 2, 1, 1.5))


def _typical(scores: Array, chances: Array) -> Array:
    """Each answer's weight in a fit: 1, unless the present scores would hardly have drawn its cell.

    Such a cell was drawn under other models, and does not stand for those that have its score now.
    """
    ratio = doubt(scores) / chances
    return np.minimum(1, UNTYPICAL * ratio / np.median(ratio))


class _Shifts(NamedTuple):
    """How each slide's log-odds differ from the layer's, if slides differ by that spread."""

    spread: float
    cost: float
    """By Laplace's method."""
    shifts: Array
    variances: Array


def _slide_shifts(logits: Array, truth: Array, weights: Array, slide: Array, spread: float) -> _Shifts:
    shifts = np.zeros(slide.max() + 1)
    for _ in range(16):
        chance = sigmoid(logits + shifts[slide])
        curvature = np.bincount(slide, weights * chance * (1 - chance)) + spread**-2
        shifts += ((np.bincount(slide, weights * (truth - chance)) - shifts / spread**2) / curvature).clip(-1, 1)
    prior = (shifts**2 / spread**2 + np.log(curvature * spread**2)).sum() / 2
    return _Shifts(spread, float(weights @ log_loss(logits + shifts[slide], truth) + prior), shifts, 1 / curvature)


class Prediction(NamedTuple):
    chances: Array
    variance: float
    """Of their sum."""
    unseen: Array
    """The chances by the layer that never saw this patient, against which their answers are a fair test."""


class Layer:
    """The best of a few regularised layers on patients left out, which may be the shipped score as it is."""

    def __init__(self, asked: list[tuple[Cells, Facts, Array]], sites: int, chances: Array) -> None:
        """For each slide with answers: its cells that were asked about, its facts, and the share of yes for each.

        `chances` are those of being asked, of all these cells in turn.
        """
        self._usual = np.mean([facts.values for _, facts, _ in asked], 0)
        self._mean = np.concatenate([cells.embeddings for cells, _, _ in asked]).mean(0)
        self._sizes = sizes = {"scale": 3, "slide": len(self._usual), "site": 2 * sites * (sites > 1)}
        sizes["embedding"] = len(self._mean)
        parts = [self._features(cells, facts) for cells, facts, _ in asked]
        offset = np.concatenate([shipped for shipped, _, _ in parts])
        features = np.concatenate([own @ of_slide for _, own, of_slide in parts])
        truth, lengths = np.concatenate([shares for *_, shares in asked]), [len(shares) for *_, shares in asked]
        folds, slide = (
            np.repeat([facts.fold for _, facts, _ in asked], lengths),
            np.repeat(np.arange(len(asked)), lengths),
        )
        weights = _typical(np.concatenate([cells.scores for cells, _, _ in asked]), chances)
        trials = []
        for trial in _TRIALS:
            spreads = np.repeat([trial.get(group, 0.0) for group in sizes], list(sizes.values()))
            without = fit_without_each_fold(features, truth, spreads, folds, offset, weights)
            loss = weights @ log_loss(offset + (features * without[folds]).sum(1), truth)
            trials.append((loss + 0.5 * len(trial), spreads, without))  # A richer layer must win clearly.
        _, spreads, self._without = min(trials, key=lambda tried: tried[0])
        self.is_refitted = bool(spreads.any())
        self._weights, self._covariance = fit_logistic(features, truth, spreads, offset, weights)
        # Of cells unlike any that was asked about, such as plain negatives, the layer knows nothing.
        self._most_raised = max(0, float((features @ self._weights).max()))
        fitted, unseen = (
            [_slide_shifts(offset + (features * own).sum(1), truth, weights, slide, spread) for spread in SLIDE_SPREADS]
            for own in (self._weights, self._without[folds])
        )
        self._shifts = min(fitted, key=lambda tried: tried.cost).shifts
        # With an answer or two a slide the spread is hardly known, so intervals take the widest that fits.
        least = min(tried.cost for tried in unseen)
        self._widest = [t for t in unseen if t.cost < least + PLAUSIBLE or t.spread <= NARROWEST][-1]

    def _features(self, cells: Cells, facts: Facts) -> tuple[Array, Array, Array]:
        """The shipped log-odds, and two factors of the features: what differs between cells, and the slide's part.

        A site may differ both in the cells that are counted and in those that are not.
        """
        offset = logit(cells.scores.clip(LEAST_SCORE, 1 - LEAST_SCORE))
        described = np.any(cells.embeddings, axis=1, keepdims=True) * (cells.embeddings - self._mean)
        own = np.column_stack([np.ones(len(offset)), offset / 2, cells.counted - 0.5, described])
        same, site = np.eye(own.shape[1]), np.zeros((own.shape[1], self._sizes["site"]))
        if site.size:
            site[0, 2 * facts.site] = site[2, 2 * facts.site + 1] = 1
        return offset, own, np.hstack([same[:, :3], same[:, :1] * (facts.values - self._usual), site, same[:, 3:]])

    def predict(self, cells: Cells, facts: Facts, number: int | None) -> Prediction:
        """`number` is the slide's place among those with answers."""
        offset, own, of_slide = self._features(cells, facts)
        shift = 0 if number is None else self._shifts[number]
        unsure = self._widest.spread**2 if number is None else self._widest.variances[number]
        refitted, unseen = (
            offset + np.minimum(own @ (of_slide @ weights), self._most_raised)
            for weights in (self._weights, self._without[facts.fold])
        )
        chances = sigmoid(refitted + shift)
        slopes = cells.copies * chances * (1 - chances)
        gradient = slopes @ own @ of_slide
        variance = float(gradient @ self._covariance @ gradient + unsure * slopes.sum() ** 2)
        return Prediction(chances, variance, sigmoid(unseen))
