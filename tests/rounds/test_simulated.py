"""A small, seeded version of benchmarks/rounds.py, and the draws that it rests on."""

import runpy

import numpy as np
import pytest

from helpers import ROOT
from metaphase.mitosis.drawing import doubt
from metaphase.rounds.cells import Asked, validate
from metaphase.rounds.choosing import Frame, draw_cohort
from metaphase.rounds.correction import condensed
from metaphase.rounds.fields import figures_of


@pytest.fixture(scope="module")
def simulate():
    script = runpy.run_path(ROOT / "benchmarks/rounds.py")
    return lambda case, repeats: script["simulate"](script["CASES"][case], repeats, slides=80, sites=5, answers=1000)


@pytest.mark.parametrize("case", ["sites", "no-embedding"])
def test_intervals_cover_the_truth_and_correction_comes_nearer(simulate, case):
    figures = simulate(case, 20)
    assert all(share >= 0.9 for name, share in figures.items() if name.endswith("covered"))
    assert figures["corrected total, error"] < min(0.1, figures["automatic total, error"])
    assert figures["corrected ranks"] > figures["automatic ranks"]


def test_correction_does_no_harm_to_a_perfect_detector(simulate):
    figures = simulate("perfect", 5)
    assert figures["corrected total, error"] < 0.01
    assert figures["corrected ranks"] > 0.99


def test_each_candidate_is_drawn_as_often_as_its_probability_says():
    rng, scores = np.random.default_rng(0), [[0, 0.01, 0.5, 1], [], [0.2] * 6, [0.9]]
    frames = [Frame(np.empty((len(own), 2)), doubt(np.array(own))) for own in scores]
    times, stated = np.zeros((2, 4, 6))
    for _ in range(3000):
        drawn = list(draw_cohort(frames.__getitem__, ["a", "a", "a", "b"], 5, rng))
        assert sum(len(indexes) for _, _, indexes, _ in drawn) == 5
        for slide, _, indexes, chances in drawn:
            times[slide, indexes] += 1
            stated[slide, indexes] = chances
    assert times / 3000 == pytest.approx(stated, abs=0.03)
    assert 0 < stated[0, 0] < stated[0, 1] < stated[0, 3] < stated[0, 2]


def test_plain_negatives_share_a_row_unless_they_were_asked_about():
    scores = np.array([0, 0.9, 0.001, 0.001, 0.1])
    cells, single, asked = condensed(scores, scores > 0.5, np.empty((5, 0)), np.array([4, -1, 0]))
    assert (single.tolist(), asked.tolist()) == ([0, 1, 4], [2, 3, 0])
    assert (cells.scores.tolist(), cells.copies.tolist()) == ([0, 0.9, 0.1, 0, 0.001], [1, 1, 1, 1, 2])


@pytest.mark.parametrize("truths", [(0, 1), (1, 0)])
def test_a_cell_that_two_rounds_asked_about_takes_both_answers(truths):
    cells, _, indexes = condensed(np.full(20, 0.9), np.ones(20, bool), np.empty((20, 0)), np.tile(np.arange(20), 2))
    asked = Asked(indexes, np.repeat(truths, 20), np.full(40, 0.5), np.ones(40))
    outcome = validate([{"slide_id": "a", "mpp": 0.5, "counted_mm2": 1}], {0}, lambda _: (cells, asked), lambda _: None)
    assert outcome.corrected[0]["count"] == pytest.approx(10)


def test_the_intervals_of_fields_cover_rare_errors():
    """Most rounds show no false cell, or no mitosis that was never proposed. That does not rule them out."""
    rng, truth, covered = np.random.default_rng(0), {"precision": 0.4 / 0.41, "never_proposed": 0.01 / 0.41}, []
    for _ in range(100):
        hits, false, unseen = rng.poisson((0.4, 0.01, 0.01), (100, 3)).T
        counts = np.column_stack([hits + false, hits, hits + unseen, hits, unseen])
        row = figures_of(counts, rng.uniform(50, 150, 100), np.arange(100) // 2)
        covered.append([row[f"{name}_low"] <= value <= row[f"{name}_high"] for name, value in truth.items()])
        assert all(row[f"{name}_low"] <= row[name] <= row[f"{name}_high"] for name in truth)
    assert np.mean(covered, 0).min() >= 0.9
