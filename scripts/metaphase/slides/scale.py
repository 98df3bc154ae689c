"""A slide's scale: taken from microns per pixel, checked, and never guessed."""

import math

from metaphase.core.errors import SlideError
from metaphase.slides.slide import Slide

FINEST_MPP = 0.08
COARSEST_MPP = 64
COARSEST_FROM_TIFF_TAGS_MPP = 8
"""Image editors write a print resolution into the same tags: 72 dpi reads as 353 µm/px, and 1,200 dpi as 21."""
COARSEST_COUNTED_MPP = 0.65


class NoScale(SlideError):
    """Nothing is wrong with the slide that its microns per pixel would not mend."""


def scale_of(slide: Slide, given_mpp: float | None) -> tuple[float, str]:
    """Microns per level-0 pixel, and where that figure comes from."""
    remedy = "Give its microns per pixel in the sample sheet's mpp column, or with --mpp for one image."
    if given_mpp is not None:
        return given_mpp, "user"
    if slide.stated_mpp is None:
        raise NoScale(f"no scale: {slide.path.name} does not state its microns per pixel. {remedy}")
    x, y = slide.stated_mpp
    coarsest = COARSEST_FROM_TIFF_TAGS_MPP if slide.mpp_source == "TIFF resolution" else COARSEST_MPP
    if not FINEST_MPP <= x <= coarsest:
        raise NoScale(f"implausible scale: {slide.path.name} states {x:.5g} µm per pixel. {remedy}")
    if abs(x / y - 1) > 0.05:
        raise NoScale(
            f"implausible scale: {slide.path.name} states pixels of {x:.5g} x {y:.5g} µm, which are not square. "
            f"{remedy}"
        )
    return math.sqrt(x * y), slide.mpp_source


def magnification(mpp: float) -> float:
    """The usual name of a scale: 40 for about 0.25 µm/px, 20 for about 0.5."""
    return 20 * 2.0 ** math.floor(math.log2(0.6 / mpp))
