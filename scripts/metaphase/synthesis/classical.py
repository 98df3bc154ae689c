"""Synthetic tiles by classical augmentation of real ones."""

from collections.abc import Iterator, Sequence

import numpy as np

from metaphase.core.settings import SyntheticSettings
from metaphase.imaging.augment import augment, turn
from metaphase.imaging.stain import Stain
from metaphase.imaging.types import RGB, Array

DEFOCUS_PX = 1, 3


def choose_sources(tissue_share: Array, count: int, rng: np.random.Generator) -> Array:
    """Tiles rich in tissue, none twice until all have been used."""
    rich = np.flatnonzero(tissue_share >= min(0.75, tissue_share.max(initial=0)))
    return np.sort(np.resize(rng.permutation(rich), count if len(rich) else 0))


def augmented(
    tiles: Sequence[RGB], sources: Array, settings: SyntheticSettings, rng: np.random.Generator
) -> Iterator[RGB]:
    if not len(sources):
        return
    stain = Stain.of(np.concatenate([tiles[index] for index in sources[:: len(sources) // 32 + 1]]))
    for index in sources:
        yield augment(
            turn(tiles[index], int(rng.integers(1, 8))),
            stain,
            rng,
            stain_probability=settings.stain_probability,
            defocus_probability=settings.defocus_probability,
            defocus_px=DEFOCUS_PX,
        )
