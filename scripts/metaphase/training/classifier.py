"""Training the classifiers on the detector's own candidates, and distilling them into the student and the screen."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from metaphase.imaging import jpeg
from metaphase.imaging.augment import turn
from metaphase.imaging.pixels import ArrayPixels, crops_at
from metaphase.imaging.types import RGB, Array
from metaphase.models.network import sigmoid
from metaphase.training import mining, views
from metaphase.training.detector import candidates_in, mine_negatives
from metaphase.training.images import Image
from metaphase.training.loop import forward, negative_loss, predict
from metaphase.training.mining import Cells
from metaphase.training.networks import CROP_PX

POSITIVES, NEGATIVES, GENERATED = 22, 37, 5
CANDIDATE_THRESHOLD = 0.01
"""Far below the working threshold: other stains turn these cells into candidates."""
MOST_NEGATIVES = 60_000
TEMPERATURE = 4


class Candidates:
    """The training cells, each where the detector puts it."""

    def __init__(self, detector: nn.Module, images: list[Image]) -> None:
        self.images = images
        self.mitoses = mining.mitoses_of(images)
        self.atypical = np.concatenate([image.field.atypical for image in images])
        self.found_at = self.mitoses.points.copy()
        for index in np.unique(self.mitoses.image):
            found, _ = candidates_in(detector, images[index], CANDIDATE_THRESHOLD)
            for cell in np.flatnonzero(self.mitoses.image == index):
                distance = mining.distances(found, self.mitoses.points[cell, None])
                if (distance < 10).any():
                    self.found_at[cell] = found[distance.argmin()]
        mined = mine_negatives(detector, images, CANDIDATE_THRESHOLD)
        if not mined.weight.any():  # A detector this young proposes nothing yet.
            mined = mine_negatives(detector, images, 0)
        hardest = np.sort(np.argsort(-np.where(mined.weight == 0, np.inf, mined.weight))[:MOST_NEGATIVES])
        self.negatives = Cells(mined.image[hardest], mined.points[hardest], mined.weight[hardest])
        self.certain = mining.is_certain(images, self.negatives)
        self.negative_crops = np.empty((len(self.negatives), CROP_PX, CROP_PX, 3), np.uint8)
        for index in np.unique(self.negatives.image):
            pixels, own = ArrayPixels(jpeg.round_trip(images[index].pixels)), self.negatives.image == index
            self.negative_crops[own] = crops_at(pixels, self.negatives.points[own], CROP_PX)


class ClassifierTask:
    mining_at: tuple[float, ...] = 0.15, 0.4, 0.7

    def __init__(self, candidates: Candidates) -> None:
        self.candidates = candidates
        self.mined = [candidates.negatives.weight]
        share = np.nanmean(np.append(candidates.atypical, 0.5))
        self._atypical_weight = torch.tensor((1 - share) / share)

    def mine(self, network: nn.Module) -> None:
        scores = sigmoid(predict(network, self.candidates.negative_crops)[:, 0])
        self.mined = [mining.reweigh(self.candidates.images, self.candidates.negatives, scores).weight]

    def _view(self, index: int, centre: Array, rng: np.random.Generator, cut: float, generated: bool = False) -> RGB:
        image = self.candidates.images[index]
        placement = views.place(image, centre + rng.normal(0, 1.3, 2), CROP_PX, rng, cut)
        return views.render(image, placement, CROP_PX, rng, generated)

    def batch(self, rng: np.random.Generator) -> tuple[RGB, Array, Array]:
        """Views with the positives first, the positives' subtypes, and the trust in each negative's label."""
        cells = self.candidates
        negatives = Cells(cells.negatives.image, cells.negatives.points, self.mined[0])
        positive, negative = cells.mitoses.draw(POSITIVES, rng), negatives.draw(NEGATIVES + GENERATED, rng)
        in_rim = np.array([cells.images[i].field.is_crop for i in negatives.image[negative]])
        generated = np.arange(len(negative)) >= NEGATIVES
        centres = np.where(rng.random((POSITIVES, 1)) < 0.6, cells.found_at[positive], cells.mitoses.points[positive])
        cut = in_rim.mean() + 0.15 * (1 - in_rim.mean())
        batch = [
            self._view(i, centre, rng, cut) for i, centre in zip(cells.mitoses.image[positive], centres, strict=True)
        ]
        for cell, rim, paint in zip(negative, in_rim, generated, strict=True):
            batch.append(self._view(negatives.image[cell], negatives.points[cell], rng, 0 if rim else 0.15, paint))
        return np.stack(batch), cells.atypical[positive], np.where(cells.certain[negative] | generated, 1, 0.93)

    def _label_loss(self, logits: Tensor, atypical: Array, trust: Array) -> Tensor:
        positive, negative = logits[:POSITIVES], logits[POSITIVES:]
        mitosis = softplus(-positive[:, 0]).sum() + negative_loss(negative[:, 0], torch.tensor(trust)).sum()
        known = torch.tensor(~np.isnan(atypical))
        subtype = binary_cross_entropy_with_logits(
            positive[known, 1], torch.tensor(atypical)[known].float(), pos_weight=self._atypical_weight, reduction="sum"
        )
        return (mitosis + 0.3 * subtype) / len(logits)

    def loss(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        batch, atypical, trust = self.batch(rng)
        return self._label_loss(forward(network, batch), atypical, trust)


class Lessons:
    """A store of views that the ensemble has scored."""

    def __init__(self, candidates: Candidates, ensemble: list[nn.Module], batches: int, seed: int) -> None:
        task, rng = ClassifierTask(candidates), np.random.default_rng(seed)
        task.mine(ensemble[0])
        self.mined = task.mined
        self.views = np.concatenate([task.batch(rng)[0] for _ in range(batches)])
        logits = [predict(member, turn(self.views, 3 * view % 8)) for view, member in enumerate(ensemble)]
        self.logits = torch.tensor(np.mean(logits, 0))


class StudentTask(ClassifierTask):
    """Half of each batch is new and has labels; half comes from the lessons."""

    def __init__(self, candidates: Candidates, lessons: Lessons) -> None:
        super().__init__(candidates)
        self.mined, self._store, self._taught = lessons.mined, lessons.views, lessons.logits

    def loss(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        batch, atypical, trust = self.batch(rng)
        stored = rng.integers(len(self._store), size=len(batch))
        logits = forward(network, np.concatenate([batch, turn(self._store[stored], int(rng.integers(8)))]))
        taught = self._taught[stored]
        soft = binary_cross_entropy_with_logits(
            logits[len(batch) :] / TEMPERATURE, (taught / TEMPERATURE).sigmoid(), reduction="none"
        )
        distilled = TEMPERATURE**2 * (soft[:, 0] + taught[:, 0].sigmoid() * soft[:, 1]).mean()
        return (self._label_loss(logits[: len(batch)], atypical, trust) + distilled) / 2
