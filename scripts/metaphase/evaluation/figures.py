"""Precision, recall, F1 and count bias, with their intervals."""

import numpy as np

from metaphase.imaging.types import Array

FIGURES = "precision", "recall", "f1", "count_bias"
ROUNDS = 2000


def figures(counts: Array) -> Array:
    """From true positives, false positives and misses on the last axis. NaN where undefined.

    A count bias of 0.1 means 10% more detections than labelled mitoses.
    """
    hits, false, missed = np.moveaxis(np.asarray(counts, float), -1, 0)
    with np.errstate(invalid="ignore", divide="ignore"):
        values = [
            hits / (hits + false),
            hits / (hits + missed),
            2 * hits / (2 * hits + false + missed),
            (false - missed) / (hits + missed),
        ]
    return np.stack([np.where(np.isfinite(value), value, np.nan) for value in values], -1)


def bootstrap_interval(counts: Array) -> Array:
    """The 95% limits of each figure, as two rows, from resampling the rows of `counts`."""
    weights = np.random.default_rng(0).multinomial(len(counts), np.full(len(counts), 1 / len(counts)), ROUNDS)
    defined = (values[~np.isnan(values)] for values in figures(weights @ counts).T)
    return np.column_stack(
        [
            np.percentile(values, (2.5, 97.5)) if len(values) and len(counts) > 1 else (np.nan, np.nan)
            for values in defined
        ]
    )
