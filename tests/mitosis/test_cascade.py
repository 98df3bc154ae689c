"""Which network decides which cell. The networks here read their answer off the crop."""

import numpy as np
import pytest

from helpers import settings
from metaphase.imaging.pixels import ArrayPixels
from metaphase.mitosis.filtering import score_candidates
from metaphase.models.cards import ClassifierCard, NetworkCard
from metaphase.models.loading import Classifier
from metaphase.models.network import logit, sigmoid

SCREEN, STUDENT, ENSEMBLE = range(3)


class Reader:
    card = NetworkCard(file="", sha256="", size_px=2, atypical=1)

    def __init__(self, channel):
        self.channel, self.asked = channel, 0

    def logits(self, crops):
        self.asked += len(crops)
        return np.column_stack([crops[:, 0, 0, self.channel] / 10 - 12, np.full(len(crops), self.channel)])


def score(cells, mode="cascade", area_mm2=1):
    """Each cell is the log-odds that the screen, the student and the ensemble's members give it."""
    image = np.rint((np.array([cells]) + 12) * 10).astype(np.uint8).repeat(2, 0).repeat(2, 1)
    card = ClassifierCard(
        format=1, name="", kind="classifier", mpp=0.5, threshold=0.5, merge_um=0, ensemble=[Reader.card] * 3,
        student=Reader.card, screen=Reader.card, doubtful=tuple(sigmoid(np.array([-2, 2]))), screened_below=0.01,
    )  # fmt: skip
    classifier = Classifier(card, [Reader(ENSEMBLE) for _ in range(3)], Reader(STUDENT), Reader(SCREEN))
    points = np.column_stack([2.0 * np.arange(len(cells)) + 1, np.ones(len(cells))])
    scores = score_candidates(
        ArrayPixels(image), points, area_mm2, classifier, settings(classifier__mode=mode).classifier
    )
    return scores, [network.asked for network in (classifier.screen, classifier.student, *classifier.ensemble)]


CELLS = [(-6, 5, 5), (0, -3, 5), (0, 3, -5), (0, 0, 6), (0, 0, -3), (0, 1, -0.5)]


def test_each_network_sees_only_what_those_before_it_left_open():
    scores, asked = score(CELLS)
    assert asked == [6, 5, 3, 2, 1]
    assert logit(scores.probability) == pytest.approx([-6, -3, 3, 2, -2, -0.5])
    assert scores.by_ensemble.tolist() == [False] * 3 + [True] * 3
    assert logit(scores.atypical) == pytest.approx([SCREEN, STUDENT, STUDENT, 4 / 3, 5 / 3, ENSEMBLE])


def test_the_other_modes_ask_the_whole_ensemble_or_none_of_it():
    scores, asked = score(CELLS, "ensemble")
    assert (asked, logit(scores.probability)) == ([0, 0, 6, 6, 6], pytest.approx([5, 5, -5, 6, -3, -0.5]))
    scores, asked = score(CELLS, "student")
    assert (asked, logit(scores.probability)) == ([6, 5, 0, 0, 0], pytest.approx([-6, -3, 3, 0, 0, 1]))


def test_the_ensembles_work_is_bounded_and_no_candidate_is_dropped():
    scores, asked = score([(0, 1.5, 0.5), (0, 0.2, 0.5), (0, 0.1, 0.5), (0, -0.3, 0.5)] * 150, area_mm2=30)
    assert (asked[2:], scores.over_budget) == ([450] * 3, 150)
    assert logit(scores.probability) == pytest.approx([1.5, 0.5, 0.5, 0.5] * 150)
