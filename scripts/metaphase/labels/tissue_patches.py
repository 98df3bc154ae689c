"""Unlabelled squares of tissue, for the describer to learn from."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from metaphase.core import layout
from metaphase.core.errors import UsageError
from metaphase.imaging.exposure import exposed, glass_of
from metaphase.imaging.pixels import ArrayPixels, crops_at, resize
from metaphase.imaging.types import RGB
from metaphase.labels.masks import is_reference
from metaphase.labels.reference import CREDITS, read_reference
from metaphase.rounds.slides import Slide
from metaphase.store.images import read_rgb
from metaphase.store.pictures import Square
from metaphase.tables.writing import cohort_rows
from metaphase.workflow.plan import Plan

SIDE_UM, SIDE_PX = 256, 224
PER_SLIDE, PER_FIELD, MOST_PER_RUN = 200, 4, 8000
SMALLEST_FIELD_UM = 200


def _of_run(out: Path) -> Iterator[tuple[RGB, str]]:
    plan = Plan.load(out)
    slides = [Slide.of(plan, row) for row in cohort_rows(plan) if row["status"] == "ok"]
    for slide in slides:
        tissue, mpp = slide.mask(layout.TISSUE), slide.row["mpp"]
        thumbnail = read_rgb(slide.folder / layout.THUMBNAIL)  # The records of release 0.1.0 lack the glass.
        glass = glass_of(thumbnail, mpp * tissue.width / thumbnail.shape[1])
        places = tissue.places(min(PER_SLIDE, -(-MOST_PER_RUN // len(slides))), slide.rng(0))
        with slide.source() as source:
            for x, y in places[np.argsort(places[:, 1])].tolist():
                if source and source.shows(square := Square(x, y, SIDE_UM / mpp)):
                    patch = resize(source.cut(square, SIDE_PX), SIDE_PX, SIDE_PX)
                    yield exposed(patch, glass), f"{len(slides)} whole slides"


def _of_reference(folder: Path) -> Iterator[tuple[RGB, str]]:
    rng = np.random.default_rng(0)
    for field in read_reference(folder, ("train",)):
        if not field.is_crop and min((image := field.read()).shape[:2]) * field.mpp >= SMALLEST_FIELD_UM:
            size = np.rint(np.array(image.shape[1::-1]) * field.mpp * SIDE_PX / SIDE_UM).astype(int)
            pixels, centres = ArrayPixels(resize(image, *size.tolist())), size * rng.uniform(0.42, 0.58, (PER_FIELD, 2))
            yield from ((patch, CREDITS[field.domain]) for patch in crops_at(pixels, centres, SIDE_PX))


def read_patches(folders: list[Path]) -> tuple[RGB, list[str]]:
    """From the output folders of runs, or the reference data. Also returns where they come from."""
    found: list[tuple[RGB, str]] = []
    for folder in folders:
        own = list(_of_reference(folder) if is_reference(folder) else _of_run(folder))
        if not own:
            raise UsageError(f"{folder} has no slide and no tiles left. Make a run: metaphase run SLIDES -o OUT")
        found += own
    return np.stack([patch for patch, _ in found]), sorted({credit for _, credit in found})
