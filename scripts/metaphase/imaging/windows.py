"""Covering a mask with few windows that hold little else."""

from collections.abc import Iterator

import cv2
import numpy as np

from metaphase.imaging.types import Array

Box = tuple[int, int, int, int]
"""x, y, width and height."""


def _best_cut(cells: Array, margin: float) -> tuple[float, int]:
    """The least area of the two boxes, margins included, that a cut above some row leaves; and that row."""
    rows = np.flatnonzero(cells.any(1))
    if len(rows) < 2:
        return np.inf, 0
    left, right = cells[rows].argmax(1), cells.shape[1] - cells[rows, ::-1].argmax(1)

    def areas(order: slice) -> Array:
        widths = np.maximum.accumulate(right[order]) - np.minimum.accumulate(left[order])
        return ((widths + 2 * margin) * (np.abs(rows[order] - rows[order][0]) + 1 + 2 * margin))[order]

    both = areas(np.s_[:])[:-1] + areas(np.s_[::-1])[1:]
    return float(both.min()), int(rows[both.argmin() + 1])


def _boxes(cells: Array, x: int, y: int, margin: float, overhead: float) -> Iterator[Box]:
    left, top, width, height = cv2.boundingRect(cells.astype(np.uint8))
    cells, x, y = cells[top : top + height, left : left + width], x + left, y + top
    if cells.size - np.count_nonzero(cells) > overhead:
        (by_row, row), (by_column, column) = _best_cut(cells, margin), _best_cut(cells.T, margin)
        if min(by_row, by_column) + overhead < (width + 2 * margin) * (height + 2 * margin):
            row, column = (row, 0) if by_row <= by_column else (0, column)
            yield from _boxes(cells[: row or None, : column or None], x, y, margin, overhead)
            yield from _boxes(cells[row:, column:], x + column, y + row, margin, overhead)
            return
    if cells.size:
        yield x, y, width, height


def windows(cells: Array, side: int, margin: float, overhead: float) -> Iterator[Box]:
    """Boxes that hold each set cell once: the squares of a grid, row by row, shrunk and cut up where that saves area.

    A box costs its area with `margin` all round, and `overhead` more. All is in cells.
    """
    for y in range(0, cells.shape[0], side):
        for x in range(0, cells.shape[1], side):
            yield from _boxes(cells[y : y + side, x : x + side], x, y, margin, overhead)
