"""MIDOG's scoring of points."""

import numpy as np

from metaphase.imaging.types import Array, Points

HIT_UM = 7.5


def match(truth: Points, predicted: Points, mpp: float) -> Array:
    """For each true point, in order, the index of its nearest unused prediction within 7.5 µm, or -1."""
    taken, matches = np.zeros(len(predicted), bool), np.full(len(truth), -1)
    for index, point in enumerate(truth if len(predicted) else ()):
        distance = np.where(taken, np.inf, np.hypot(*(predicted - point).T) * mpp)
        if distance[nearest := distance.argmin()] <= HIT_UM:
            matches[index], taken[nearest] = nearest, True
    return matches


def precision_recall_f1(counts: Array) -> Array:
    """From true positives, false positives and misses on the last axis. NaN where undefined."""
    hits, false, missed = np.moveaxis(np.asarray(counts, float), -1, 0)
    with np.errstate(invalid="ignore"):
        return np.stack([hits / (hits + false), hits / (hits + missed), 2 * hits / (2 * hits + false + missed)], -1)


def bootstrap_interval(counts: Array, rounds: int = 2000) -> Array:
    """The 95% interval (2 x 3) of precision, recall and F1, resampling the rows of `counts`."""
    if len(counts) < 2:
        return np.full((2, 3), np.nan)
    weights = np.random.default_rng(0).multinomial(len(counts), np.full(len(counts), 1 / len(counts)), rounds)
    figures = precision_recall_f1(weights @ counts)
    return np.column_stack(
        [np.percentile(c[~np.isnan(c)], (2.5, 97.5)) if (~np.isnan(c)).any() else (np.nan, np.nan) for c in figures.T]
    )
