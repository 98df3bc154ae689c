"""Scoring the published cells against the mitoses that readers marked in fields."""

import numpy as np

from metaphase.cohort.questions import Answered
from metaphase.imaging.matching import HIT_UM, match
from metaphase.imaging.types import Array
from metaphase.rounds.slides import Slide
from metaphase.tables.slides import Row

FIGURES = "precision", "recall", "count_bias", "never_proposed"
RESAMPLES, FEWEST_PATIENTS = 2000, 10
_POSSIBLE = np.array([[1, 1, 1, 1, 0], [1, 0, 0, 0, 0], [0, 0, 1, 0, 1]])
"""The counts of a mitosis that was counted, of a false cell, and of a mitosis that was never proposed.

Half of each joins the resampling, as in Jeffreys' interval: what no field happened to show is not ruled out.
"""


def _counts(slide: Slide, fields: list[Answered]) -> list[Array]:
    """Per field, as the readers' mean: counted cells, those that are marked, marks, those counted, those unseen."""
    cells, mask, mpp, rows = slide.candidates(), slide.mask(), slide.row["mpp"], []
    for field in fields:
        centre, side = np.array([field.question.x, field.question.y]), field.question.side_px
        distance = np.abs(cells.points - centre).max(1) - side / 2
        near = distance < HIT_UM / mpp  # A cell on the edge is marked inside, and may be counted just outside.
        counted, inside, by_reader = cells.points[near & cells.counted], distance[near & cells.counted] < 0, []
        for answer in field.answers:
            marks = centre + (np.array(answer.marks).reshape(-1, 2) - 0.5) * side
            found = match(marks, counted, mpp)
            marks, found = (each[mask.contains(marks) | (found >= 0)] for each in (marks, found))
            unseen = (found < 0) & (match(marks, cells.points[near], mpp) < 0)
            by_reader.append(
                [inside.sum(), inside[found[found >= 0]].sum(), len(marks), (found >= 0).sum(), unseen.sum()]
            )
        rows.append(np.mean(by_reader, 0))
    return rows


def _figures(totals: Array) -> Array:
    counted, true, marked, found, unseen = totals.T
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.array([true / counted, found / marked, counted / marked - 1, unseen / marked])


def figures_of(counts: Array, weights: Array, patients: Array) -> Row:
    """Each has a row for each field. The intervals come from resampling patients, or fields if patients are few."""
    row: Row = {"n_answers": len(counts)}
    counts, patient = counts * weights[:, None], np.unique(patients, return_inverse=True)[1]
    if patient.max() + 1 >= FEWEST_PATIENTS:
        counts = np.column_stack([np.bincount(patient, column) for column in counts.T])
    shares = np.random.default_rng(0).dirichlet([1] * len(counts) + [0.5] * len(_POSSIBLE), RESAMPLES)
    resampled = _figures(shares @ np.vstack([counts, weights.mean() * _POSSIBLE]))
    for name, value, spread in zip(FIGURES, _figures(counts.sum(0)), resampled, strict=True):
        if np.isfinite(value):
            row[name] = round(float(value), 4)
        if np.isfinite(value) and len(counts) > 1:
            low, high = np.percentile(spread, (2.5, 97.5)).round(4).tolist()
            row[f"{name}_low"], row[f"{name}_high"] = min(low, row[name]), max(high, row[name])
    return row


def score_fields(by_slide: list[tuple[Slide, list[Answered]]]) -> Row:
    counts = [row for slide, fields in by_slide for row in _counts(slide, fields)]
    weights, patients = zip(*((f.weight, slide.case) for slide, fields in by_slide for f in fields), strict=True)
    return figures_of(np.array(counts), np.array(weights), np.array(patients))
