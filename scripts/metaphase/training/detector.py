"""Training the candidate detector."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from metaphase.imaging import jpeg
from metaphase.imaging.pixels import ArrayPixels, read_mirrored
from metaphase.imaging.types import Array, Points
from metaphase.mitosis.peaks import find_peaks
from metaphase.models.network import sigmoid
from metaphase.training import mining, views
from metaphase.training.images import Image
from metaphase.training.loop import forward, negative_loss, predict
from metaphase.training.mining import Cells
from metaphase.training.networks import CONTEXT_PX, STRIDE_PX

VIEW_PX = 64
AROUND_MITOSES, AT_RANDOM, AROUND_LOOKALIKES = 30, 6, 24
"""The published 5:1:4."""
GENERATED = 2
"""Of the look-alikes."""
POSITIVE_PX = 6
_STEPS = np.arange(STRIDE_PX / 2, VIEW_PX, STRIDE_PX)
_CELL_CENTRES = np.stack(np.meshgrid(_STEPS, _STEPS), -1).reshape(-1, 2)
# Cells at the border of a view see padding, which they never do on a slide.
_CELL_WEIGHT = np.where((np.abs(_CELL_CENTRES - VIEW_PX / 2) < 24).all(1), 1, 0.1)


def candidates_in(network: nn.Module, image: Image, threshold: float) -> tuple[Points, Array]:
    height, width = (side + 2 * CONTEXT_PX + -side % STRIDE_PX for side in image.pixels.shape[:2])
    window = read_mirrored(ArrayPixels(jpeg.round_trip(image.pixels)), -CONTEXT_PX, -CONTEXT_PX, width, height)
    cells, scores = find_peaks(sigmoid(predict(network, window[None])[0, 0]), threshold)
    points = cells * STRIDE_PX - CONTEXT_PX
    inside = ((points >= 0) & (points < image.pixels.shape[1::-1])).all(1)
    return points[inside], scores[inside]


def mine_negatives(network: nn.Module, images: list[Image], threshold: float) -> Cells:
    """The detector's false candidates, weighted by how hard they are."""
    points, scores = [], []
    for image in images:
        found, found_scores = candidates_in(network, image, threshold)
        negative = mining.is_negative(image, found)
        points.append(found[negative])
        scores.append(found_scores[negative])
    return mining.reweigh(images, Cells.gather(points), np.concatenate(scores))


class DetectorTask:
    mining_at: tuple[float, ...] = 0.12, 0.25, 0.4, 0.55, 0.7, 0.85

    def __init__(self, images: list[Image]) -> None:
        self.images = images
        self.mitoses = mining.mitoses_of(images)
        area = np.array([image.area_mm2 * (3 if image.nuclei is not None else 1) for image in images])
        self.places = Cells(np.arange(len(images)), np.empty((len(images), 2)), area)
        labelled = Cells.gather([image.lookalikes for image in images])
        self.mined = [labelled.image, labelled.points, labelled.weight]

    def mine(self, network: nn.Module) -> None:
        found = mine_negatives(network, self.images, 0.02)
        self.mined = [found.image, found.points, found.weight]

    def _sample(self, rng: np.random.Generator) -> list[tuple[int, Array]]:
        lookalikes = Cells(*self.mined)
        pools = [(self.mitoses, AROUND_MITOSES)] + (
            [(lookalikes, AROUND_LOOKALIKES)] if lookalikes.weight.any() else []
        )
        sampled = [(cells.image[i], cells.points[i]) for cells, count in pools for i in cells.draw(count, rng)]
        for index in self.places.draw(AT_RANDOM, rng):
            sampled.append((index, rng.random(2) * self.images[index].pixels.shape[1::-1]))
        return sampled

    def loss(self, network: nn.Module, rng: np.random.Generator) -> Tensor:
        mined = Cells(*self.mined)
        suspect_images, suspects = mined.image[mined.weight == 0], mined.points[mined.weight == 0]
        batch, targets = [], []
        for number, (index, centre) in enumerate(self._sample(rng)):
            image = self.images[index]
            generated = 0 <= number - AROUND_MITOSES < GENERATED and not len(image.mitoses)
            placement = views.place(image, centre + rng.uniform(-14, 14, 2), VIEW_PX, rng)
            batch.append(views.render(image, placement, VIEW_PX, rng, generated))
            cells = placement.to_image(_CELL_CENTRES)
            distance = mining.distances(cells, image.mitoses)
            clear = np.minimum(distance, mining.distances(cells, suspects[suspect_images == index])) > 15
            nuclei = np.full(len(cells), -1.0)
            if image.nuclei is not None and not generated:
                x, y = np.minimum(cells.astype(int), np.array(image.nuclei.shape[::-1]) - 1).T
                nuclei = image.nuclei[y, x] / 255
            targets.append([np.exp(-((distance / POSITIVE_PX) ** 2)) * (distance < 1.2 * POSITIVE_PX), clear, nuclei])
        positive, negative, nuclei_share = torch.tensor(np.array(targets), dtype=torch.float32).unbind(1)
        mitosis, nucleus = forward(network, np.stack(batch)).flatten(2).unbind(1)
        per_cell = 2 * positive * nn.functional.softplus(-mitosis) + negative * negative_loss(
            mitosis, torch.tensor(0.98)
        )
        known = nuclei_share >= 0
        per_cell += 0.15 * known * binary_cross_entropy_with_logits(nucleus, nuclei_share.clamp(0), reduction="none")
        return (per_cell * torch.tensor(_CELL_WEIGHT)).sum() / len(batch)
