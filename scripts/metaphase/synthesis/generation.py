"""From a sketch to a label map, and from that to an image."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np

from metaphase.imaging.types import RGB, Array
from metaphase.models.generator import Generator
from metaphase.models.network import Session
from metaphase.synthesis import cells, inputs
from metaphase.synthesis.labels import GLASS, MITOSIS, NUCLEUS, TISSUE

BLOCK_PX, CONTEXT_PX, STRIDE_PX = 1024, 48, 8
BORDER_PX = 8
"""Made around the image and cut off: the networks draw worst at their edge."""
NEST_SHADE = 0.22
"""Cytoplasm in nests is bluer than stroma, by this share of the way to the nuclei's colour."""
Window = tuple[slice, slice]


@dataclass(frozen=True)
class Layout:
    """A label map and its nests, both with the border."""

    padded: Array
    nests: Array
    inner: Window
    mitoses: int

    @property
    def labels(self) -> Array:
        return self.padded[self.inner]


def _blocks(side: int) -> Iterator[tuple[slice, slice, slice]]:
    """Along one axis: a block, the block with its context, and the block within that."""
    for start in range(0, side, BLOCK_PX + 2 * BORDER_PX):
        stop, first = min(side, start + BLOCK_PX + 2 * BORDER_PX), max(0, start - CONTEXT_PX)
        yield slice(start, stop), slice(first, stop + CONTEXT_PX), slice(start - first, stop - first)


def _by_blocks(
    network: Session, given: Callable[[Window], Array], finish: Callable[[Array], Array], into: Array
) -> Array:
    for rows, wide_rows, own_rows in _blocks(into.shape[0]):
        for columns, wide_columns, own_columns in _blocks(into.shape[1]):
            output = network.call(given((wide_rows, wide_columns))[None])[0][0]
            into[rows, columns] = finish(output[:, own_rows, own_columns])
    return into


def _grown(mask: Array, px: int) -> Array:
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * px + 1, 2 * px + 1), np.uint8)) > 0


def lay_out(
    sketch: Array, generator: Generator, rng: np.random.Generator, nuclei_per_mm2: float | None, mitoses: int
) -> Layout:
    """The first stage. It places as many of the mitoses as have room."""
    card, (height, width) = generator.card, sketch.shape
    padding = [(BORDER_PX, BORDER_PX + -side % STRIDE_PX) for side in sketch.shape]
    whole = np.pad(sketch, padding, "edge")
    nests, flow = cells.draw_nests(whole.shape, rng)
    dividing = cells.place_mitoses(np.pad(sketch, padding), nests, mitoses if card.draws_mitoses else 0, rng)
    density = card.nuclei_per_mm2 * rng.uniform(0.6, 1.1) if nuclei_per_mm2 is None else nuclei_per_mm2
    nuclei = cells.place_nuclei(whole, nests, flow, dividing, density, card.nucleus_width_px, rng)
    drawn, grain = cells.draw_cells(whole.shape, nuclei, dividing), inputs.noise(whole.shape, rng)
    gaps = float(np.quantile(card.gaps, rng.random()))
    labels = _by_blocks(
        generator.mask,
        lambda window: inputs.for_mask(whole[window], drawn[window], gaps, grain[:, *window]),
        inputs.labels_of,
        np.empty_like(drawn),
    )
    # The network shapes what was asked for, but may neither add a cell nor lose a mitosis.
    for label in (MITOSIS, NUCLEUS):
        labels[(labels == label) & ~_grown(drawn == label, 3)] = TISSUE
    labels[~_grown(drawn != MITOSIS, 2)] = MITOSIS
    labels[~_grown(whole, 12)] = GLASS
    return Layout(labels, nests, np.s_[BORDER_PX : BORDER_PX + height, BORDER_PX : BORDER_PX + width], len(dividing))


def paint(layout: Layout, generator: Generator, rng: np.random.Generator, palette: Array | None) -> RGB:
    """The second stage. Without a palette, the stain is that of the generator's training images."""
    colours = np.array(generator.card.palette) if palette is None else palette
    labels, grain = layout.padded, inputs.noise(layout.padded.shape, rng)
    return _by_blocks(
        generator.colour,
        lambda window: inputs.for_colour(
            labels[window], colours, grain[:, *window], NEST_SHADE * (layout.nests[window] - 0.6)
        ),
        lambda output: (output.transpose(1, 2, 0) * 127.5 + 128).clip(0, 255),
        np.empty((*labels.shape, 3), np.uint8),
    )[layout.inner].copy()
