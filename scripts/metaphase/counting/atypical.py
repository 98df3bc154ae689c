"""The share of mitoses that are atypical."""

MIN_CELLS = 20


def atypical_share(atypical: int, total: int, sensitivity: float | None, specificity: float | None) -> float | None:
    """The called share, corrected for the classifier's errors (Rogan and Gladen). None where that says nothing."""
    if total < MIN_CELLS or sensitivity is None or specificity is None or sensitivity + specificity <= 1:
        return None
    return min(1.0, max(0.0, (atypical / total + specificity - 1) / (sensitivity + specificity - 1)))
