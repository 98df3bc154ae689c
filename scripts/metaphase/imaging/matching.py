"""Pairing points that mark the same cell, as MIDOG's scoring does."""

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
