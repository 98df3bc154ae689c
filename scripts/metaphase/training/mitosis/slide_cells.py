"""The cells of whole slides that are learned from, each in a patch as large as the public mitosis crops."""

import zlib
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from metaphase.core import layout
from metaphase.core.files import digest, replacing
from metaphase.evaluation.mitosis.slide_scores import best_nearby
from metaphase.imaging.types import RGB, Array, Points
from metaphase.labels.fields import Field, no_points
from metaphase.mitosis.batches import batches
from metaphase.stages.common import read_mask
from metaphase.training.mitosis.images import Image
from metaphase.training.mitosis.mining import CLEAR_PX, Cells
from metaphase.training.mitosis.searching import MinedSlide
from metaphase.training.mitosis.views import PATCH_PX
from metaphase.training.networks import MPP

UNDECIDED_FROM = 0.03
"""Unless its slide is quiet, an unlabelled cell this probable may be a mitosis, and is not taken for a negative."""
MOST_PER_SLIDE, MOST_UNDECIDED, MOST_IN_ALL = 3500, 1500, 200_000
PLACES_PER_SLIDE = 150
TARGETS, TARGETS_IF_QUIET = (0, np.nan, 0.7, 0.95, 1), (0, 0, 0, np.nan, np.nan)
"""By a cell's votes. Where next to no mitosis is expected, even the best-looking cells are mostly something else."""
OVERLOOKED = 0.3
"""Mitoses without a vote, for each with two or more, going by expert controls. So many likely others are left out."""
TRUST_LABELLED, TRUST_QUIET, TRUST_UNLABELLED = 0.96, 0.98, 0.9
LABELLED_WEIGHT = 3


@dataclass
class SlideCells:
    images: list[Image]
    target: Array
    """The probability of a mitosis to learn, or NaN where there is none."""
    trust: Array
    weight: Array
    hardness: Array
    """How like a mitosis the models that searched the slide found it."""
    is_place: Array
    """A random place in the tissue, and no cell."""

    def where(self, chosen: Array) -> Cells:
        indexes = np.flatnonzero(chosen)
        return Cells(self.images, indexes, np.full((len(indexes), 2), PATCH_PX / 2), self.weight[indexes])


def _draw(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Indexes without replacement. What has no weight is never drawn."""
    keys = weights / rng.exponential(size=len(weights))
    return np.argsort(-keys)[: min(count, np.count_nonzero(weights))]


def _patches(slide: MinedSlide, points: Points) -> RGB:
    """Kept on disk, since a cohort's are gigabytes."""
    path = slide.job.folder / f"patches.{digest([points.round(1).tolist(), asdict(slide.staining)])}.npy"
    if not path.exists():
        for older in slide.job.folder.glob("patches.*.npy"):
            older.unlink()
        patches = np.empty((len(points), PATCH_PX, PATCH_PX, 3), np.uint8)
        with slide.pixels(MPP) as (pixels, downsample):
            for indexes, crops in batches(slide.staining.shown(pixels, True), points / downsample, PATCH_PX):
                patches[indexes] = crops
        with replacing(path) as temporary, temporary.open("wb") as file:
            np.save(file, patches)
    return np.asarray(np.load(path, mmap_mode="r"))


def _around(centres: Points, points: Points, to_px: float) -> list[Points]:
    """For each patch, those of `points` that lie in it, in its own pixels."""
    none, near = no_points(), KDTree(points).query_ball_point(centres, 0.6 * PATCH_PX / to_px, p=np.inf)
    return [
        (points[own] - centre) * to_px + PATCH_PX / 2 if own else none
        for centre, own in zip(centres, near, strict=True)
    ]


def _cells_of(slide: MinedSlide, most: int) -> SlideCells:
    labels, to_px = slide.labels, slide.job.mpp / MPP
    rng = np.random.default_rng(zlib.crc32(labels.name.encode()))
    found, detected, probability = slide.candidates()
    unlabelled = KDTree(labels.points).query(found)[0] * to_px > CLEAR_PX
    undecided = unlabelled & (probability >= UNDECIDED_FROM) & (not labels.quiet)
    negative = _draw((unlabelled & ~undecided) * (np.sqrt(probability) + 0.05 * detected), most, rng)
    open_ = _draw(undecided * probability, MOST_UNDECIDED * most // MOST_PER_SLIDE, rng)
    places = read_mask(slide.job, layout.COUNTABLE).places(PLACES_PER_SLIDE, rng)
    by_votes = np.array(TARGETS_IF_QUIET if labels.quiet else TARGETS)[labels.votes.astype(int)]
    suspicion = best_nearby(labels.points, found, probability, slide.job.mpp) * (by_votes == 0)
    by_votes[np.argsort(-suspicion)[: min(round(OVERLOOKED * np.sum(by_votes > 0)), np.count_nonzero(suspicion))]] = (
        np.nan
    )
    trust = TRUST_QUIET if labels.quiet else TRUST_UNLABELLED
    groups: list[tuple[Any, ...]] = [  # Points, target, trust, weight and hardness.
        (labels.points, by_votes, TRUST_LABELLED, LABELLED_WEIGHT, 0.3),
        (found[negative], 0, trust, 1, np.sqrt(probability[negative])),
        (found[open_], np.nan, 0, 1, probability[open_]),
        (places, np.nan, 0, 1, 0),
    ]
    points = np.concatenate([group[0] for group in groups])
    target, trusts, weight, hardness = (
        np.concatenate([np.broadcast_to(group[column], len(group[0])) for group in groups]).astype(float)
        for column in (1, 2, 3, 4)
    )
    # A slide counts by the root of its number of cells, so that no single one sets the model's idea of either class.
    weight[target > 0] = target[target > 0] ** 2 / max(30, int(np.sum(target > 0))) ** 0.4
    weight[target == 0] /= max(300, int(np.sum(target == 0))) ** 0.5
    field = Field(slide.job.slide, MPP, labels.domain, labels.name)
    mitoses = _around(points, labels.points[by_votes > 0], to_px)
    unknown = _around(points, np.vstack([labels.points[np.isnan(by_votes)], found[undecided]]), to_px)
    images = [
        Image(field, patch, own, no_points(), None, others, scanned=True)
        for patch, own, others in zip(_patches(slide, points), mitoses, unknown, strict=True)
    ]
    return SlideCells(images, target, trusts, weight, hardness, np.arange(len(points)) >= len(points) - len(places))


def slide_cells(slides: list[MinedSlide]) -> SlideCells:
    parts = [_cells_of(slide, min(MOST_PER_SLIDE, MOST_IN_ALL // len(slides))) for slide in slides]
    target, trust, weight, hardness, is_place = (
        np.concatenate([np.empty(0), *(getattr(part, name) for part in parts)])
        for name in ("target", "trust", "weight", "hardness", "is_place")
    )
    return SlideCells([image for part in parts for image in part.images], target, trust, weight, hardness, is_place > 0)
