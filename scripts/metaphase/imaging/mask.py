"""A coarse binary mask over a large image."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from metaphase.imaging.types import Array, Points


@dataclass(frozen=True)
class Mask:
    """`array` is stretched over an image of `width` x `height`, in whose pixels all arguments are."""

    array: Array
    width: float
    height: float

    @property
    def step(self) -> Array:
        return np.array([self.width / self.array.shape[1], self.height / self.array.shape[0]])

    def reduced(self, downsample: float) -> "Mask":
        return replace(self, width=self.width / downsample, height=self.height / downsample)

    def area_mm2(self, mpp: float) -> float:
        return float(np.count_nonzero(self.array) * self.step.prod() * mpp**2 / 1e6)

    def contains(self, points: Points) -> Array:
        inside = ((points >= 0) & (points < (self.width, self.height))).all(1)
        x, y = np.clip((points / self.step).astype(int), 0, np.array(self.array.shape[::-1]) - 1).T
        return inside & self.array[y, x]

    def _cells(self, box: Sequence[float]) -> tuple[slice, slice]:
        x, y, width, height = box
        left, top = np.floor(np.maximum((x, y), 0) / self.step + 1e-9).astype(int)
        right, bottom = np.ceil((x + width, y + height) / self.step - 1e-9).astype(int)
        return slice(top, bottom), slice(left, right)

    def places(self, count: int, rng: np.random.Generator) -> Points:
        """The middles of so many of its set pixels, or of all: in random order."""
        filled = np.flatnonzero(self.array)
        rows, columns = np.divmod(rng.choice(filled, min(count, len(filled)), False), self.array.shape[1])
        return (np.column_stack([columns, rows]) + 0.5) * self.step

    def painted(self, boxes: Iterable[Sequence[float]], value: bool) -> "Mask":
        array = self.array.copy()
        for box in boxes:
            array[self._cells(box)] = value
        return replace(self, array=array)

    def coverage(self, step: float) -> Array:
        """The share that is set of each square of a grid, as rows x columns."""
        totals = cv2.integral(self.array.view(np.uint8))
        for length, pixel in zip((self.height, self.width), self.step[::-1], strict=True):
            edges = np.minimum(np.arange(np.ceil(length / step - 1e-9) + 1) * step / pixel, len(totals) - 1)
            whole = np.minimum(edges.astype(int), len(totals) - 2)
            # Whole pixels and parts are differenced apart, so that an empty square gets exactly 0.
            before, parts = totals[whole], (totals[whole + 1] - totals[whole]) * (edges - whole)[:, None]
            totals = (np.diff(before, axis=0) + np.diff(parts, axis=0)).T * (pixel / step)
        return np.where(totals < 1e-9, 0, np.minimum(totals.round(9), 1))
