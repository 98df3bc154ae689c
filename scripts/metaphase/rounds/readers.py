"""How well readers agree with each other and with themselves, and where they conflict."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import combinations
from typing import NamedTuple

from metaphase.cohort.questions import Question, latest_answers
from metaphase.cohort.reviews import NO, YES, Reviews
from metaphase.tables.slides import Row

AGREEMENT_COLUMNS = "about", "reader", "other_reader", "n_both", "agreement", "kappa"
CONFLICT_COLUMNS = "about", "slide", "x", "y", "question", YES, NO
UNNAMED = "(unnamed)"


class Place(NamedTuple):
    about: str
    slide: str
    x: float
    y: float


def _agreement(pairs: list[tuple[bool, bool]]) -> Row:
    """Cohen's kappa is empty if both always say the same word."""
    same = sum(one == other for one, other in pairs) / len(pairs)
    first, second = (sum(side) / len(pairs) for side in zip(*pairs, strict=True))
    by_chance = first * second + (1 - first) * (1 - second)
    kappa = {"kappa": round((same - by_chance) / (1 - by_chance), 3)} if by_chance < 1 else {}
    return {"n_both": len(pairs), "agreement": round(same, 3)} | kappa


def compare_readers(
    questions: Mapping[str, Question], reviews: Reviews, slide_ids: Iterable[str]
) -> tuple[list[Row], list[Row]]:
    """The rows of agreement.csv and of conflicts.csv. A reader is compared with themselves on repeated questions."""
    said: dict[Place, dict[str, bool]] = defaultdict(dict)
    pairs: dict[tuple[str, str, str], list[tuple[bool, bool]]] = defaultdict(list)
    latest, ids = latest_answers(reviews.answers), {}
    for question in questions.values():
        place = Place(question.about, question.slide, question.x, question.y)
        for reader, answer in latest.get(question.question, {}).items():
            first, name = latest.get(question.repeats, {}).get(reader), reader or UNNAMED
            if answer.answer in (YES, NO) and not question.repeats:
                said[place][name], ids[place] = answer.answer == YES, question.question
            elif first and {answer.answer, first.answer} <= {YES, NO}:
                pairs[question.about, name, name].append((first.answer == YES, answer.answer == YES))
    spelled = {slide_id.casefold(): slide_id for slide_id in slide_ids}
    for decision in reviews.decisions:
        votes = said[Place("counted cells", spelled.get(decision.slide, decision.slide), decision.x, decision.y)]
        votes.pop(decision.reader or UNNAMED, None)
        votes |= {} if decision.accepted is None else {decision.reader or UNNAMED: decision.accepted}
    conflicts = []
    for place, votes in said.items():
        for one, other in combinations(sorted(votes), 2):
            pairs[place.about, one, other].append((votes[one], votes[other]))
        if len(set(votes.values())) > 1:
            sides = {word: "; ".join(sorted(r for r in votes if votes[r] == (word == YES))) for word in (YES, NO)}
            conflicts.append(place._asdict() | {"question": ids.get(place)} | sides)
    rows = [dict(zip(AGREEMENT_COLUMNS, key, strict=False)) | _agreement(own) for key, own in sorted(pairs.items())]
    return rows, conflicts
