"""The generator's card and networks."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat

from metaphase.core.schema import read_yaml, validate
from metaphase.models.cards import Described, FileCard, Probability
from metaphase.models.network import Session

Colour = Annotated[list[Annotated[float, Field(ge=0, le=255)]], Field(min_length=3, max_length=3)]


class GeneratorCard(Described):
    """Written by `metaphase train --generator`."""

    kind: Literal["generator"]
    mask: FileCard
    colour: FileCard
    noise: FileCard
    """The baseline that `metaphase evaluate` compares with."""
    palette: tuple[Colour, Colour, Colour]
    nuclei_per_mm2: Annotated[float, Field(ge=0)]
    nucleus_width_px: PositiveFloat
    gaps: Annotated[list[Probability], Field(min_length=2)]
    """Evenly spaced quantiles of how loose the training tissue is."""
    draws_mitoses: bool
    made_from: list[str]
    """The patients and slide identities that it learned from."""


@dataclass(frozen=True)
class Generator:
    card: GeneratorCard
    mask: Session
    colour: Session


@cache
def load_generator(path: Path, threads: int) -> Generator:
    card = validate(GeneratorCard, read_yaml(path), str(path))
    return Generator(card, Session(card.mask, path.parent, threads), Session(card.colour, path.parent, threads))


def check_generator(path: Path) -> None:
    load_generator(path, 1)
