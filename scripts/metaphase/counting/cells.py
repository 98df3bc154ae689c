"""Which of the scored candidates are counted."""

import numpy as np

from metaphase.imaging.types import Array
from metaphase.store.cells import CellTable


def counted_cells(scores: CellTable, threshold: float, atypical_threshold: float) -> dict[str, Array]:
    """The columns of mitoses.csv. `atypical` is NaN where the models do not give it."""
    counted = (scores["score"] >= threshold) & (scores["merged"] == 0)
    atypical = scores["atypical_score"][counted]
    called = atypical if np.isnan(atypical).any() else (atypical >= atypical_threshold).astype(int)
    return {name: scores[name][counted] for name in ("x", "y", "score")} | {"atypical": called}
