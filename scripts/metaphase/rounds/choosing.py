"""Choosing what to ask about: places for tumour, candidates, or fields."""

import logging
import warnings
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans2, vq

from metaphase.core import layout
from metaphase.imaging.types import Array, Points
from metaphase.mitosis.drawing import doubt, draw, shared_out
from metaphase.rounds.slides import Slide
from metaphase.store.cells import points_of, read_cells
from metaphase.store.descriptions import Descriptions, read_descriptions
from metaphase.tumour.learning import logits_of

log = logging.getLogger(__name__)
PLACES_PER_QUESTION, FEWEST_PLACES = 25, 6000
"""The pool that places are chosen from, taken evenly from the slides."""
CHECKS, UNSURE_PER_QUESTION = 0.35, 5
"""After the first round, this share of the places is drawn at random, since only those can measure accuracy."""
PLACE_FILL = 0.6
FIELD_UM, FIELD_FILL = 300, 0.5


@dataclass(frozen=True)
class Subject:
    slide: Slide
    x: float
    y: float
    probability: float


@dataclass(frozen=True)
class Frame:
    """What can be drawn from one slide."""

    points: Points
    weights: Array
    chances: Array | float = 1
    """Of being in the frame at all, if only spares are left."""


def _spares(slide: Slide) -> tuple[Points, Array] | None:
    """None if any place of the slide can be shown. Otherwise those that can, and the cells' chances of being kept."""
    with slide.source() as source:
        if source and source.kind != "spares":
            return None
    if source is None or not (slide.folder / layout.SPARES).exists():
        return np.empty((0, 2)), np.empty(0)
    table = read_cells(slide.folder / layout.SPARES)
    return points_of(table), table["chance"]


def cell_frame(slide: Slide) -> Frame:
    cells = slide.candidates()
    if (spares := _spares(slide)) is None:
        return Frame(cells.points, doubt(cells.scores))
    kept = dict(zip(map(tuple, spares[0].tolist()), spares[1], strict=True))
    chances = np.array([kept.get((x, y), np.nan) for x, y in cells.points.tolist()])
    shown = ~np.isnan(chances)
    return Frame(cells.points[shown], doubt(cells.scores[shown]) / chances[shown], chances[shown])


def field_frame(slide: Slide) -> Frame:
    """A field is likelier the more mitoses its candidates suggest, so that fewer fields are needed."""
    side, cells = round(FIELD_UM / slide.row["mpp"]), slide.candidates()
    corners = slide.squares(side, FIELD_FILL) if _spares(slide) is None else np.empty((0, 2), int)
    edges = [np.arange(0, length + side, side) for length in slide.size]
    expected = np.histogramdd(cells.points, edges, weights=cells.scores)[0][*(corners // side).T]
    return Frame(corners + side / 2, 0.2 + np.sqrt(expected))


def allocation(totals: Array, sizes: Array, sites: list[str], count: int) -> Array:
    """How many questions each slide gets on average. Busy slides and large sites get more, but not in proportion."""
    per_site = Counter(sites)
    return shared_out(totals**0.7 * np.array([per_site[site] for site in sites]) ** -0.2, count, sizes)


def draw_cohort(
    frame_of: Callable[[int], Frame], sites: list[str], count: int, rng: np.random.Generator
) -> Iterator[tuple[int, Frame, Array, Array]]:
    """For each slide that gets questions: its number, its frame, the indexes that are drawn, and their probabilities.

    Each frame is made twice, as a cohort's candidates do not fit in memory.
    """
    frames = map(frame_of, range(len(sites)))
    totals, sizes = np.array([(frame.weights.sum(), len(frame.weights)) for frame in frames]).T
    shares = allocation(totals, sizes, sites, count)
    starts = rng.random() + np.cumsum(shares) - shares
    for number, (share, start) in enumerate(zip(shares, starts, strict=True)):
        if int(start + share) > int(start):
            frame = frame_of(number)
            chances = shared_out(frame.weights, share)
            indexes = draw(chances, start % 1, rng)
            yield number, frame, indexes, (chances * frame.chances)[indexes]


def drawn_from(
    slides: list[Slide], frame_of: Callable[[Slide], Frame], count: int, rng: np.random.Generator
) -> Iterator[Subject]:
    blind = []

    def frame_at(number: int) -> Frame:
        if not len((frame := frame_of(slides[number])).weights) and not slides[number].file:
            blind.append(slides[number].entry.id)
        return frame

    sites = [slide.site for slide in slides]
    for number, frame, indexes, chances in draw_cohort(frame_at, sites, count, rng):
        for (x, y), chance in zip(frame.points[indexes].round(1).tolist(), chances.tolist(), strict=True):
            yield Subject(slides[number], x, y, chance)
    if blind:
        log.warning(
            "Left out: %d slides that are gone and have no pictures of this kind, such as %s.", len(blind), blind[0]
        )


def _varied(values: Array, count: int, rng: np.random.Generator) -> Array:
    """The indexes of the most typical member of each of `count` clusters."""
    if not 0 < count < len(values):
        return np.arange(min(count, len(values)))
    with warnings.catch_warnings(action="ignore"):  # Of an empty cluster, which the line after next makes up for.
        centres = kmeans2(values, values[rng.choice(len(values), count, False)], 8, minit="matrix")[0]
    typical_first = dict.fromkeys([*vq(centres, values)[0].tolist(), *rng.permutation(len(values)).tolist()])
    return np.array(list(typical_first)[:count])


def _places(slide: Slide, described: Descriptions, most: int, rng: np.random.Generator) -> Points:
    """Some places that can be shown, in squares that are mostly tissue."""
    points = described.centres.round(1) if (spares := _spares(slide)) is None else spares[0][np.isnan(spares[1])]
    fill = slide.mask(layout.TISSUE).coverage(described.side_px)
    columns, rows = np.minimum(points // described.side_px, np.array(fill.shape[::-1]) - 1).astype(int).T
    return rng.permutation(points[fill[rows, columns] > PLACE_FILL])[:most]


def choose_places(values: Array, logits: Array, count: int, rng: np.random.Generator) -> list[tuple[int, float]]:
    """Indexes of descriptions, each with its chance, or with 0 if it was chosen for being hard.

    The logits are infinite until there is a model. Then the places cover the variety, and later mostly what is unsure.
    """
    chance = min(1, count / max(1, len(values)))
    if np.isinf(logits).all():
        return [(index, chance) for index in _varied(values, count, rng)]
    checks = rng.permutation(len(values))[: round(CHECKS * count)]
    unsure = np.setdiff1d(np.argsort(np.abs(logits))[: UNSURE_PER_QUESTION * count], checks)
    hard = unsure[_varied(values[unsure], count - len(checks), rng)]
    return [(index, CHECKS * chance) for index in checks] + [(index, 0) for index in hard]


def tumour_places(
    slides: list[Slide],
    taught: dict[str, Any],
    asked: set[tuple[str, float, float]],
    count: int,
    rng: np.random.Generator,
) -> list[Subject]:
    """`asked` places are passed over, and so are slides that another network described than most."""
    pools: dict[str, list[tuple[list[Subject], Array, Array]]] = defaultdict(list)
    each = -(-max(FEWEST_PLACES, PLACES_PER_QUESTION * count) // len(slides))
    for slide in slides:
        described = read_descriptions(slide.folder / layout.DESCRIPTIONS)
        places = [at for at in _places(slide, described, each, rng).tolist() if (slide.entry.id, *at) not in asked]
        indexes = described.nearest(np.array(places).reshape(-1, 2))
        logits = np.full(len(indexes), np.inf)
        if taught.get("weights") and described.network == taught["network"]:
            logits = logits_of(described, np.array(taught["weights"]))[indexes]
        subjects = [Subject(slide, x, y, 0) for x, y in places]
        pools[described.network].append((subjects, described.values[indexes], logits))
    by_slide, values, all_logits = zip(*max(pools.values(), key=len), strict=True)
    pool = [subject for own in by_slide for subject in own]
    chosen = choose_places(np.concatenate(values), np.concatenate(all_logits), count, rng)
    return [replace(pool[index], probability=chance) for index, chance in chosen]
