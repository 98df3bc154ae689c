"""Training the classifiers on the detector's own candidates."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from metaphase.imaging.types import RGB, Array
from metaphase.models.network import sigmoid
from metaphase.training.loop import forward, negative_loss
from metaphase.training.mitosis import mining, views
from metaphase.training.mitosis.detector import candidates_in, mine_negatives
from metaphase.training.mitosis.feeding import Feed, Supply
from metaphase.training.mitosis.images import Image
from metaphase.training.mitosis.mining import Cells, Pool
from metaphase.training.mitosis.slide_cells import SlideCells
from metaphase.training.networks import VIEW_PX

CELLS = 16, 10, 13, 21, 0
"""Of each pool of `Candidates`, in a batch. Both classes come from both sources, so a source says little of a label."""
SLIDE_ODDS = -1.3
"""In a batch, a cell from a slide is a mitosis less often, and its rivals are harder. The loss adds these log-odds to
its verdict, or the network would learn to add them itself, by recognising the scanner."""
GENERATED = 4
SEEN_TWICE = 18
"""Of a batch's cells, at random. Their two verdicts must agree."""
TRANSPLANTED = 0.3
"""The share of cells shown in the surroundings of one of the other class, so that no tissue vetoes a mitosis."""
CANDIDATE_THRESHOLD = 0.02
"""Far below the working threshold: other stains turn these cells into candidates."""
MOST_NEGATIVES = 60_000
JITTER_PX = 1.1
CONSISTENCY, SUBTYPE = 0.3, 0.35


class Candidates:
    """The training cells, each where the detector puts it."""

    def __init__(self, detector: nn.Module, images: list[Image], slides: SlideCells) -> None:
        mitoses = mining.mitoses_of(images)
        found_at = mitoses.points.copy()
        for index in np.unique(mitoses.image):
            found, _ = candidates_in(detector, images[index], CANDIDATE_THRESHOLD)
            for cell in np.flatnonzero(mitoses.image == index):
                distance = mining.distances(found, mitoses.points[cell, None])
                if (distance < 10).any():
                    found_at[cell] = found[distance.argmin()]
        atypical = np.concatenate([np.empty(0), *(image.field.atypical for image in images)])
        self.field_mitoses = Pool(replace(mitoses, points=found_at).centred(), 1, atypical=atypical)
        mined, scores = mine_negatives(detector, images, CANDIDATE_THRESHOLD)
        if not mined.weight.any():  # A detector this young proposes nothing yet.
            mined, scores = mine_negatives(detector, images, 0)
        kept = np.sort(np.argsort(-scores * (mined.weight > 0))[:MOST_NEGATIVES])
        others = Cells(images, mined.image[kept], mined.points[kept], mined.weight[kept]).centred()
        self.field_others = Pool(others, 0, np.where(mining.is_certain(others), 1, 0.93), scores[kept] / 2)
        positive, negative = slides.target > 0, slides.target == 0
        self.slide_mitoses = Pool(slides.where(positive).centred(), slides.target[positive])
        self.slide_others = Pool(slides.where(negative).centred(), 0, slides.trust[negative], slides.hardness[negative])
        self.undecided = Pool(slides.where(np.isnan(slides.target) & ~slides.is_place).centred(), np.nan)

    @property
    def pools(self) -> list[Pool]:
        return [self.field_mitoses, self.slide_mitoses, self.field_others, self.slide_others, self.undecided]


@dataclass
class Batch:
    views: RGB
    """One of each cell, and then a second of those in `again`."""
    again: Array
    cell: Array
    """Its number, counted through all pools, or -1 if it is generated."""
    target: Array
    trust: Array
    atypical: Array
    from_slide: Array


def _view(place: tuple[Image, Array, float], rng: np.random.Generator) -> RGB:
    image, point, target = place
    cut = 0 if image.field.is_crop and target == 0 else 0.12 if target == 0 else 0.2
    return views.cut_out(image, views.place(image, point, rng.normal(0, JITTER_PX, 2), VIEW_PX, rng, cut), VIEW_PX)


class ClassifierTask:
    mining_at: tuple[float, ...] = ()

    def __init__(
        self, candidates: Candidates, supply: Supply, cells: tuple[int, ...] = CELLS, seen_twice: int = SEEN_TWICE
    ) -> None:
        self._pools = [pool.copy() for pool in candidates.pools]
        self._first = np.cumsum([0, *(len(pool.cells) for pool in self._pools)])
        self._counts, self._twice, self._painted = (
            np.multiply(n, supply.factor) for n in (cells, seen_twice, GENERATED)
        )
        share = np.nanmean(np.append(candidates.field_mitoses.atypical, 0.5))
        self._atypical_weight = torch.tensor((1 - share) / share)
        self.feed = Feed(self.batch, supply.workers)

    @property
    def mined(self) -> list[Array]:
        return [pool.hardness for pool in self._pools]

    @mined.setter
    def mined(self, hardness: list[Array]) -> None:
        for pool, own in zip(self._pools, hardness, strict=True):
            pool.hardness[:] = own

    def mine(self, network: nn.Module) -> None:
        """Each batch updates the hardness of its own negatives, at no cost."""

    def batch(self, rng: np.random.Generator) -> Batch:
        kinds = slice(0, 2), slice(2, 4), slice(4, 5)  # Mitoses, others and undecided cells.
        drawn = [pair for kind in kinds for pair in mining.draw_from(self._pools[kind], self._counts[kind], rng)]
        painted = mining.draw_from(self._pools[kinds[1]], np.full(2, self._painted // 2), rng)
        places = [
            (pool.cells.images[pool.cells.image[i]], pool.cells.points[i], pool.target[i])
            for pool, indexes in drawn + painted
            for i in indexes
        ]
        cell = [self._first[self._pools.index(pool)] + index for pool, indexes in drawn for index in indexes]
        real = len(cell)
        again, shown = rng.permutation(real)[: self._twice], []
        positive = np.array([target > 0 for *_, target in places])
        for number in [*range(len(places)), *again]:
            image, view = places[number][0], _view(places[number], rng)
            if rng.random() < TRANSPLANTED and len(hosts := np.flatnonzero(positive != positive[number])):
                view = views.transplant(view, _view(places[rng.choice(hosts)], rng), rng)
            shown.append(views.render(image, view, rng, places[rng.integers(len(places))][0].pixels, number >= real))
        target, trust, atypical = (
            np.concatenate([getattr(pool, name)[indexes] for pool, indexes in drawn + painted]).astype(np.float32)
            for name in ("target", "trust", "atypical")
        )
        numbers, scanned = np.array(cell + [-1] * (len(places) - real)), [image.scanned for image, *_ in places]
        return Batch(np.stack(shown), again, numbers, target, trust, atypical, np.array(scanned, np.float32))

    def loss(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        batch = self.feed(rng)
        logits, shown = forward(network, batch.views), np.append(np.arange(len(batch.cell)), batch.again)
        target, trust, atypical, from_slide = (
            torch.tensor(label[shown]) for label in (batch.target, batch.trust, batch.atypical, batch.from_slide)
        )
        mitosis, known = logits[:, 0] + SLIDE_ODDS * from_slide, ~atypical.isnan()
        per_view = target * softplus(-mitosis) + (1 - target) * negative_loss(mitosis, trust)
        subtype = binary_cross_entropy_with_logits(
            logits[known, 1], atypical[known], pos_weight=self._atypical_weight, reduction="sum"
        )
        first, second = mitosis[batch.again] / 2, mitosis[len(batch.cell) :] / 2
        disagreement = 4 * ((first.sigmoid() - second.sigmoid()) * (first - second)).mean()  # Symmetric KL divergence.
        probabilities = sigmoid(mitosis[: len(batch.cell)].detach().numpy())
        for pool, start in zip(self._pools, self._first, strict=False):
            own = (batch.cell >= start) & (batch.cell < start + len(pool.cells))
            pool.learn(batch.cell[own] - start, probabilities[own])
        return (per_view.sum() + SUBTYPE * subtype) / len(logits) + CONSISTENCY * disagreement
