"""Applying the answers to a cohort, from what its run kept. No slide is read."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from metaphase.cohort.questions import CELLS, FIELDS, Answered, answered, read_keys
from metaphase.cohort.reviews import read_reviews
from metaphase.core import layout
from metaphase.core.files import digest, read_versioned, write_json
from metaphase.counting.pattern import Pattern
from metaphase.imaging.matching import match
from metaphase.imaging.types import Array
from metaphase.rounds import readers
from metaphase.rounds.cells import Asked, Outcome, validate
from metaphase.rounds.correction import Cells, condensed
from metaphase.rounds.fields import FIGURES, score_fields
from metaphase.rounds.slides import Slide
from metaphase.store.embeddings import read_embeddings
from metaphase.tables.slides import CORRECTIONS_FORMAT, Row, comparable
from metaphase.tables.writing import write_or_remove
from metaphase.workflow.plan import Plan

VERSION = 2
"""Raise it when a change of code changes the estimates."""
_WITH_INTERVALS = (name + end for name in (*FIGURES[:3], "mitoses", FIGURES[3]) for end in ("", "_low", "_high"))
COLUMNS = "group", "about", "n_answers", "n_counted", *_WITH_INTERVALS


class _Loader:
    """Gives the cells of one slide at a time."""

    def __init__(self, slides: list[Slide], asked: dict[str, list[Answered]], window_mm2: float) -> None:
        self._slides, self._asked, self._window_mm2 = slides, asked, window_mm2
        self._has_embeddings = all((slide.folder / layout.EMBEDDINGS).exists() for slide in slides)

    def load(self, index: int) -> tuple[Cells, Asked]:
        """Answers are kept by place, so they are matched with the candidates of the present models."""
        self._slide = slide = self._slides[index]
        self._mask = slide.mask()
        found, own = slide.candidates(self._mask), self._asked.get(slide.entry.id, [])
        places = np.array([(a.question.x, a.question.y) for a in own]).reshape(-1, 2)
        near = np.array([match(place[None], found.points, slide.row["mpp"])[0] for place in places], int)
        kept = (near >= 0) | self._mask.contains(places)
        near, places, own = near[kept], places[kept], [answer for answer, keep in zip(own, kept, strict=True) if keep]
        embeddings = np.zeros((len(found.scores), 0), np.float16)
        if self._has_embeddings:
            stored = read_embeddings(slide.folder / layout.EMBEDDINGS)
            embeddings = np.zeros((len(found.scores), stored.values.shape[1]), np.float16)
            _, here, there = np.intersect1d(found.rows, stored.rows, return_indices=True)
            embeddings[here] = stored.values[there]
        cells, single, indexes = condensed(found.scores, found.counted, embeddings, near)
        self._points = np.vstack([found.points[single], places[near < 0]])
        columns = np.array([(a.share, a.weight, a.question.probability) for a in own]).reshape(-1, 3).T
        return cells, Asked(indexes, *columns)

    def hotspot(self, chances: Array) -> float | None:
        row = self._slide.row
        if "hotspot_x" not in row:
            return float(chances[:-1].sum()) if "hotspot_count" in row else None
        step_um = 40 * self._window_mm2**0.5
        skip = max(1, int(step_um / 2 / (self._mask.step[0] * row["mpp"])))  # A finer mask only costs time.
        coarse = replace(self._mask, array=self._mask.array[::skip, ::skip])
        return Pattern(self._points, coarse, row["mpp"], step_um).busiest(chances[:-1], self._window_mm2)


def _by_slide(answers: list[Answered]) -> dict[str, list[Answered]]:
    grouped = defaultdict(list)
    for answer in answers:
        grouped[answer.question.slide].append(answer)
    return grouped


def apply_answers(plan: Plan, rows: list[Row]) -> None:
    """`rows` are those of slides.csv. Writes the answers' tables, and the corrections that slides.csv shows."""
    counted = comparable([row for row in rows if row["status"] == "ok" and "n_mitoses" in row])
    keys = {row["slide_id"]: plan.keys(plan.entries[row["slide_id"]])["metrics"] for row in counted}
    slides = [Slide.of(plan, row) for row in counted]
    key = digest([VERSION, plan.answers, keys, [(slide.case, slide.site) for slide in slides]])
    stored = read_versioned(plan.out / layout.CORRECTIONS, CORRECTIONS_FORMAT)
    if not stored or stored["key"] != key:
        # The copies are what the run began with. A file that has come since is not in its plan, nor in its counts.
        folder = copies if (copies := plan.out / layout.INPUTS).is_dir() else plan.out
        questions, reviews = read_keys(folder / layout.ROUNDS), read_reviews(folder / layout.REVIEWS)
        cells, fields = (
            _by_slide(answered(about, questions, reviews.answers, plan.entries)) for about in (CELLS, FIELDS)
        )
        slides = [slide for slide in slides if (slide.folder / layout.SCORES).exists()]
        outcome, loader = Outcome(), _Loader(slides, cells, plan.settings.counting.hotspot_mm2)
        if asked_on := {index for index, slide in enumerate(slides) if slide.entry.id in cells}:
            with_sites = [slide.row | {"site": slide.site} for slide in slides]
            outcome = validate(with_sites, asked_on, loader.load, loader.hotspot)
        validation = [row | {"about": CELLS} for row in outcome.validation]
        if marked := [(slide, fields[slide.entry.id]) for slide in slides if slide.entry.id in fields]:
            validation.append({"group": FIELDS if validation else "all", "about": FIELDS} | score_fields(marked))
        agreement, conflicts = readers.compare_readers(questions, reviews, plan.entries)
        corrected = {
            slides[i].entry.id: own | {"key": keys[slides[i].entry.id]} for i, own in outcome.corrected.items()
        }
        stored = {"key": key, "answers": plan.answers, "slides": corrected, "is_refitted": outcome.is_refitted}
        stored |= {"validation": validation, "agreement": agreement, "conflicts": conflicts}
        stored["times"] = sorted({round(1000 * decision.time) for decision in reviews.decisions})
        write_json(plan.out / layout.CORRECTIONS, {"format": CORRECTIONS_FORMAT} | stored)
    write_or_remove(plan.out / layout.VALIDATION, COLUMNS, stored["validation"])
    write_or_remove(plan.out / layout.AGREEMENT, readers.AGREEMENT_COLUMNS, stored["agreement"])
    write_or_remove(plan.out / layout.CONFLICTS, readers.CONFLICT_COLUMNS, stored["conflicts"])
