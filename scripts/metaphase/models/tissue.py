"""The tissue model: its card, and running it over an image in overlapping tiles."""

from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Annotated, Literal, Self

import cv2
import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt, model_validator

from metaphase.core.errors import UsageError
from metaphase.core.schema import read_yaml, validate
from metaphase.imaging.types import RGB, Array
from metaphase.models.cards import Card, NetworkCard, Probability
from metaphase.models.network import Network, sigmoid

TILE_PX, SMALLEST_TILE_PX = 512, 64
Scale = Annotated[float, Field(ge=1, le=200)]


class TissueNetworkCard(NetworkCard):
    """The keys that only the mitosis models use are not written."""

    mitosis: Literal[0] = Field(0, exclude=True)
    views: Literal[1] = Field(1, exclude=True)


class TissueCard(Card):
    """The keys are explained in docs/tissue.md."""

    kind: Literal["tissue"]
    mpp: Scale
    finest_mpp: Scale | None = None
    network: TissueNetworkCard
    tissue: NonNegativeInt = 0
    spoiled: NonNegativeInt | None = None
    spoiled_threshold: Probability = 0.5
    context_px: NonNegativeInt = 64
    multiple_px: PositiveInt = 32
    padding: Literal["white", "mirror"] = "white"

    @property
    def tile_px(self) -> int:
        return self.network.size_px or TILE_PX

    @model_validator(mode="after")
    def _tiles_advance(self) -> Self:
        if self.tile_px <= 2 * self.context_px:
            raise ValueError(f"context_px must be less than half of the tile's {self.tile_px} px")
        if self.tissue == self.spoiled:
            raise ValueError("tissue and spoiled must be different channels")
        return self


@dataclass(frozen=True)
class TissueModel:
    card: TissueCard
    network: Network

    def _spans(self, length: int) -> list[tuple[int, int]]:
        """Where each tile starts along one side, and from where on it is believed."""
        context = self.card.context_px
        starts = range(0, max(1, length - 2 * context), self.card.tile_px - 2 * context)
        return [(start, context if start else 0) for start in starts]

    def _padded(self, tile: RGB) -> RGB:
        card = self.card
        below, beside = (
            (card.network.size_px or -(-max(side, SMALLEST_TILE_PX) // card.multiple_px) * card.multiple_px) - side
            for side in tile.shape[:2]
        )
        border = cv2.BORDER_REFLECT if card.padding == "mirror" else cv2.BORDER_CONSTANT
        return cv2.copyMakeBorder(tile, 0, below, 0, beside, border, value=(255, 255, 255))

    def probabilities(self, image: RGB) -> Array:
        """Of tissue and, if the model has it, of spoiling: channels x height x width."""
        channels = [self.card.tissue, *([] if self.card.spoiled is None else [self.card.spoiled])]
        logits, size = np.empty((len(channels), *image.shape[:2]), np.float32), self.card.tile_px
        # Each tile overwrites the rim of the one before it, so no pixel is taken from near a cut.
        for (top, skip_y), (left, skip_x) in product(*map(self._spans, image.shape[:2])):
            tile = image[top : top + size, left : left + size]
            output = self.network.logits(self._padded(tile)[None])[0]
            kept = output[channels, skip_y : tile.shape[0], skip_x : tile.shape[1]]
            logits[:, top + skip_y : top + size, left + skip_x : left + size] = kept
        return sigmoid(logits)

    def try_out(self) -> None:
        """Raise if the card says anything of the network that is not so."""
        card = self.card
        for side in (card.tile_px, min(card.tile_px, SMALLEST_TILE_PX + 1)):
            tile = self._padded(np.random.default_rng(0).integers(0, 256, (side, side, 3), np.uint8))[None]
            shape = self.network.logits(tile).shape
            if shape[2:] != tile.shape[1:3]:
                raise ValueError(f"{tile.shape[1]} px give an output of shape {shape}, not a map of the same size")
        for name, channel in (("tissue", card.tissue), ("spoiled", card.spoiled)):
            if channel is not None and channel >= shape[1]:
                raise ValueError(f"'{name}' is channel {channel}, but the model has {shape[1]}, counted from 0")
        raw = self.network.run(tile)[0]
        if card.network.output == "probabilities" and (raw.min() < 0 or raw.max() > 1):
            raise ValueError("'output' is probabilities, but the model gives values outside 0 to 1")
        if card.network.output == "softmax_logits" and shape[1] < 2:
            raise ValueError("'output' is softmax_logits, but the model has one channel")


@cache
def load_tissue(path: Path, threads: int) -> TissueModel:
    if path.suffix == ".onnx":
        raise UsageError(f"{path} is a model, not its card. Give the card's YAML file (docs/tissue.md).")
    card = validate(TissueCard, read_yaml(path), str(path))
    return TissueModel(card, Network(card.network, path.parent, threads))


def check_tissue(path: Path) -> None:
    model = load_tissue(path, 1)
    try:
        model.try_out()
    except Exception as error:  # Whatever a foreign model raises on a trial image, it does not fit.
        raise UsageError(
            f"{path} does not fit {model.network.path.name}: {error}. Mend the card (docs/tissue.md)."
        ) from error
