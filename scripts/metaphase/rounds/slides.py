"""A finished slide, as rounds of questions and the making of labels need it."""

import zlib
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from metaphase.cohort.entry import Entry
from metaphase.core import layout
from metaphase.core.files import identity_of
from metaphase.imaging.mask import Mask
from metaphase.imaging.types import Array, Points
from metaphase.store.cells import points_of, read_cells
from metaphase.store.images import read_grey
from metaphase.store.sources import Source, best_source
from metaphase.tables.patients import shared_value
from metaphase.tables.slides import Row
from metaphase.workflow.plan import Plan

_SEVERAL_FILES = "dicom", "mirax", "hamamatsu"


@dataclass(frozen=True)
class Candidates:
    """Those in the counted area that are no part of a better cell."""

    rows: Array
    """Of scores.csv."""
    points: Points
    scores: Array
    counted: Array


@dataclass(frozen=True)
class Slide:
    entry: Entry
    row: Row
    folder: Path

    @classmethod
    def of(cls, plan: Plan, row: Row) -> "Slide":
        return cls(plan.entries[row["slide_id"]], row, plan.out / layout.slide_folder(row["slide_id"]))

    @property
    def case(self) -> str:
        """Its patient, or else itself."""
        return str(self.row.get("patient") or self.entry.id)

    @property
    def site(self) -> str:
        """Of a counted slide, as in patients.csv: its barcode's, or else the sample sheet's."""
        return str(shared_value([self.row], "site"))

    @property
    def size(self) -> tuple[int, int]:
        return self.row["width_px"], self.row["height_px"]

    @property
    def file(self) -> Path | None:
        """None unless the slide is still where, and as, it was."""
        path = Path(self.entry.path)
        is_there = self.entry.present and path.is_file()
        return (
            path
            if is_there and (self.row["format"] in _SEVERAL_FILES or identity_of([path]) == self.entry.identity)
            else None
        )

    def rng(self, seed: int) -> np.random.Generator:
        """The slide's own, so that other slides do not change its draws."""
        return np.random.default_rng([seed, zlib.crc32(self.entry.identity.encode())])

    def source(self) -> AbstractContextManager[Source | None]:
        return best_source(self.file, self.folder, self.entry.identity, self.size)

    def mask(self, name: str = layout.COUNTED) -> Mask:
        return Mask(read_grey(self.folder / name) > 127, *self.size)

    def mitoses(self) -> Points:
        return points_of(read_cells(self.folder / layout.MITOSES))

    def squares(self, side_px: int, min_share: float) -> Array:
        """The corners of the squares of a grid that lie on the slide and are that much counted tissue."""
        corners = np.argwhere(self.mask().coverage(side_px) >= min_share)[:, ::-1] * side_px
        return corners[(corners + side_px <= self.size).all(1)]

    def candidates(self, mask: Mask | None = None) -> Candidates:
        """`mask` is the counted area, if it has been read already."""
        table = pd.read_csv(self.folder / layout.SCORES, usecols=["x", "y", "score", "merged"], dtype=float)
        points = table[["x", "y"]].to_numpy()
        counted = np.isin(np.rint(10 * points) @ (1, 2**26), np.rint(10 * self.mitoses()) @ (1, 2**26))
        rows = np.flatnonzero(counted | ((table.merged.to_numpy() == 0) & (mask or self.mask()).contains(points)))
        return Candidates(rows, points[rows], table.score.to_numpy()[rows], counted[rows])
