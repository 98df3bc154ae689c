"""Applying a reviewer's decisions to the counted cells."""

from dataclasses import dataclass

import numpy as np

from metaphase.imaging.matching import HIT_UM, match, suppress
from metaphase.imaging.types import Array, Points


@dataclass(frozen=True)
class Review:
    accepted: Array
    """For each counted cell: 1, 0, or NaN if undecided."""
    only_accepted: Points
    """Accepted cells that the present models and threshold do not count."""


def apply_decisions(cells: Points, decisions: Array, mpp: float) -> Review:
    """`decisions` are rows of x, y and 1, 0 or NaN (withdrawn), oldest first.

    Cells are matched by distance, as another model moves them a little. The last decision on a cell stands.
    """
    decisions = decisions.reshape(-1, 3)
    latest = decisions[suppress(decisions[:, :2], np.arange(len(decisions)), HIT_UM / mpp)]
    matches = match(latest[:, :2], cells, mpp)
    accepted = np.full(len(cells), np.nan)
    accepted[matches[matches >= 0]] = latest[matches >= 0, 2]
    return Review(accepted, latest[(matches < 0) & (latest[:, 2] == 1), :2])
