"""Points that mark the same cell."""

from collections import defaultdict

import numpy as np

from metaphase.imaging.types import Array, Points

HIT_UM = 7.5


def match(truth: Points, predicted: Points, mpp: float) -> Array:
    """MIDOG's pairing. For each true point in turn, its nearest unused prediction within 7.5 µm, or -1."""
    taken, matches = np.zeros(len(predicted), bool), np.full(len(truth), -1)
    for index, point in enumerate(truth if len(predicted) else ()):
        distance = np.where(taken, np.inf, np.hypot(*(predicted - point).T) * mpp)
        if distance[nearest := distance.argmin()] <= HIT_UM:
            matches[index], taken[nearest] = nearest, True
    return matches


def suppress(points: Points, scores: Array, radius: float) -> Array:
    """Which points remain when each, best first, removes the others within `radius`."""
    kept = np.zeros(len(points), bool)
    if radius <= 0:
        return ~kept
    grid: dict[tuple[int, int], list[tuple[float, float]]] = defaultdict(list)
    # Most points have no other in the squares around them, and need no further look.
    squares = (points // radius).astype(np.int64) @ (1, 2**31)
    ordered = np.sort(squares)
    around = sum(
        np.searchsorted(ordered, squares + row + 1, "right") - np.searchsorted(ordered, squares + row - 1)
        for row in (-(2**31), 0, 2**31)
    )
    kept[around == 1] = True
    order = np.argsort(-scores, kind="stable")
    for index in order[~kept[order]].tolist():
        x, y = points[index].tolist()
        column, row = int(x // radius), int(y // radius)
        near = (other for i in (-1, 0, 1) for j in (-1, 0, 1) for other in grid.get((column + i, row + j), ()))
        if all((x - u) ** 2 + (y - v) ** 2 >= radius**2 for u, v in near):
            kept[index] = True
            grid[column, row].append((x, y))
    return kept
