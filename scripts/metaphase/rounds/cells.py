"""From answers about cells to the validation of a cohort, and to corrected counts of its slides."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from metaphase.imaging.types import Array
from metaphase.models.logistic import folds_of
from metaphase.rounds.correction import Cells, Facts, Layer, facts_of
from metaphase.rounds.estimates import Sample, Z, estimate
from metaphase.tables.slides import Row

FEWEST_TO_CORRECT = 20
MOST_SITES = 60
THIRDS = {
    "stain": ("haematoxylin_od", "pale", "usual", "dark"),
    "density": ("mitoses_per_mm2", "low", "middle", "high"),
}


@dataclass
class Asked:
    """The answers on one slide."""

    cells: Array
    """Indexes of its cells."""
    truth: Array
    weight: Array
    chance: Array


@dataclass
class Outcome:
    validation: list[Row] = field(default_factory=list)
    corrected: dict[int, dict[str, Any]] = field(default_factory=dict)
    """By the index of its row: a slide's `count`, the `variance` of that, and its `hotspot`."""
    is_refitted: bool = False


def _groups(rows: list[Row]) -> Iterator[tuple[str, Array]]:
    yield "all", np.ones(len(rows), bool)
    for name in ("site", "magnification"):
        values = np.array([f"{row[name]:g}" if isinstance(row.get(name), float) else row.get(name, "") for row in rows])
        yield from ((f"{name} {value}", values == value) for value in np.unique(values) if value)
    for name, (column, *thirds) in THIRDS.items():
        values = np.array([row.get(column, np.nan) for row in rows], float)
        if np.isfinite(values).sum() >= 3:
            third = np.digitize(values, np.nanquantile(values, (1 / 3, 2 / 3)), right=True)
            yield from ((f"{name} {word}", (third == n) & np.isfinite(values)) for n, word in enumerate(thirds))


def _some(cells: Cells, indexes: Array) -> Cells:
    return Cells(*(column[indexes] for column in vars(cells).values()))


def _scaled(outcome: Outcome, known: dict[int, float]) -> None:
    """Bring the slides' sum to the cohort's estimate, as far as the answers are sure that it differs."""
    overall, given = outcome.validation[0], sum(known.values())
    predicted = sum(own["count"] for own in outcome.corrected.values()) - given
    if "mitoses" not in overall or predicted < 1:
        return
    gap, error = overall["mitoses"] - given - predicted, (overall["mitoses_high"] - overall["mitoses_low"]) / 2 / Z
    factor = max(0.2, 1 + gap / predicted * max(0, 1 - error**2 / max(gap**2, 1e-9)))
    for index, own in outcome.corrected.items():
        count = known[index] + factor * (own["count"] - known[index])
        own["hotspot"] = own["hotspot"] and own["hotspot"] * count / max(own["count"], 1e-9)
        own["count"], own["variance"] = count, own["variance"] * factor**2


def validate(
    rows: list[Row],
    asked_on: set[int],
    load: Callable[[int], tuple[Cells, Asked]],
    hotspot: Callable[[Array], float | None],
) -> Outcome:
    """`load` gives the cells and answers of the slide in that row, and `asked_on` has the rows with answers.

    `hotspot` takes the probabilities of the cells that were loaded last.
    """
    patients = [str(row.get("patient") or row["slide_id"]) for row in rows]
    names, site_of, sizes = np.unique([row.get("site", "") for row in rows], return_inverse=True, return_counts=True)
    site_of, folds = np.argsort(np.argsort(-sizes, kind="stable"))[site_of].clip(0, MOST_SITES - 1), folds_of(patients)

    def facts(index: int, cells: Cells) -> Facts:
        row = rows[index]
        looks = row.get("haematoxylin_od", 0.95), row.get("eosin_od", 0.19), row["mpp"]
        return facts_of(cells, row["counted_mm2"], looks, site_of[index], folds[index])

    lessons, asked_with = {}, []
    for index in sorted(asked_on):
        cells, asked = load(index)
        if len(asked.cells):
            lessons[index] = _some(cells, asked.cells), facts(index, cells), asked.truth
            asked_with.append(asked.chance)
    if not lessons:
        return Outcome([{"group": "all", "n_answers": 0}])
    layer = Layer(list(lessons.values()), min(len(names), MOST_SITES), np.concatenate(asked_with))
    numbers = {index: number for number, index in enumerate(lessons)}
    outcome, totals, answers, known = Outcome(is_refitted=layer.is_refitted), [], [], {}
    for index in range(len(rows)):
        cells, asked = load(index)
        own = lessons[index][1] if index in lessons else facts(index, cells)
        chances, variance, unseen = layer.predict(cells, own, numbers.get(index))
        totals.append((cells.counted.sum(), unseen[cells.counted].sum(), cells.copies @ unseen))
        of_cells = unseen[asked.cells], cells.counted[asked.cells]
        answers.append(
            np.column_stack([np.full(len(asked.cells), index), asked.truth, *of_cells, asked.weight, asked.chance])
        )
        distinct, which = np.unique(asked.cells, return_inverse=True)  # Several rounds may have drawn one cell.
        chances[distinct] = np.bincount(which, asked.truth) / np.bincount(which)
        known[index] = float(chances[distinct].sum())
        outcome.corrected[index] = {
            "count": float(cells.copies @ chances),
            "variance": variance,
            "hotspot": hotspot(chances),
        }
    slide, truth, predicted, counted, weight, chance = np.concatenate(answers).T
    slide = slide.astype(int)
    sample = Sample(slide, np.array(patients)[slide], truth, predicted, counted > 0, weight, chance)
    for name, chosen in _groups(rows):
        if chosen.any():
            outcome.validation.append({"group": name} | estimate(sample.of(chosen), *np.array(totals)[chosen].sum(0)))
    _scaled(outcome, known)
    return outcome if len(truth) >= FEWEST_TO_CORRECT else replace(outcome, corrected={})
