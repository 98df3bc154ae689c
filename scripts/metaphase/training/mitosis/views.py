"""Random views of a place in an image. Both classes and every source go through the same changes."""

from dataclasses import dataclass

import cv2
import numpy as np

from metaphase.imaging import jpeg
from metaphase.imaging.augment import defocus
from metaphase.imaging.correction import USUAL_NUCLEI
from metaphase.imaging.pixels import resize
from metaphase.imaging.stain import OPTICAL_DENSITY, Stain, from_density, to_density, transfer
from metaphase.imaging.types import RGB, Array, Points
from metaphase.training.mitosis import lookalikes
from metaphase.training.mitosis.images import Image
from metaphase.training.networks import MPP, VIEW_PX

EDGE_MARGIN_PX = 7
"""Cells nearer than this to the edge of an image are cut, and are not sampled."""
PATCH_PX = 64
"""The public mitosis crops are no larger, so no view may show more of any other image."""
RESCANNED, RESCANNED_AGAIN = 0.7, 0.25
"""The chance of a scanner's coding for an image that has none, and for one cut from a slide."""
BLURRED, BLURRED_AGAIN = 0.38, 0.28
"""Likewise of a softer lens: the public crops are sharper than most slides, which must not mark them as mitoses."""
LENT_COLOURS = 0.3
LEVELLED, CHROMATIN_OD = 0.5, (1.6, 2.15, 1.1)
"""The share of views whose chromatin gets about those densities, whatever their class. In the public sets the red one
is 2.1 for mitoses and 1.3 for others, but on slides 1.7 and 1.5: any dark nucleus would pass for a mitosis."""
SCANNED_AT = 0.35, 2
"""The range of a slide's stain strength before its correction."""
CELL_RADIUS_PX = 11, 17
_GRAIN = np.random.default_rng(0).standard_normal((256, 256, 1), np.float32).repeat(3, 2)
_HAEMATOXYLIN = np.outer(np.divide(USUAL_NUCLEI, USUAL_NUCLEI[0]), (1, 0, 0))


@dataclass
class Placement:
    """Where a view lies in its image: an affine map into a box, which is mirrored at its edges."""

    matrix: Array
    corner: Array
    extent: Array

    def to_image(self, points: Points) -> Points:
        inside = (points @ self.matrix[:, :2].T + self.matrix[:, 2] - self.corner) % (2 * self.extent)
        return self.corner + np.minimum(inside, 2 * self.extent - inside)


def place(image: Image, cell: Array, shift: Array, size: int, rng: np.random.Generator, cut: float = 0) -> Placement:
    """A random flip, turn and zoom about a point that lies `shift` from `cell`.

    A cell from the rim of a crop always has a mirrored edge nearby. So that this does not mark it as a negative,
    other views get such an edge with probability `cut`.
    """
    exact = rng.random() < 0.4  # No resampling: as sharp as a slide is.
    angle = rng.integers(4) * np.pi / 2 if exact else rng.uniform(0, 2 * np.pi)
    step = 1 if exact else np.exp(rng.uniform(-0.27, 0.22))
    cos, sin, flip = step * np.cos(angle), step * np.sin(angle), rng.integers(2) * 2 - 1
    linear = np.array([[cos * flip, -sin], [sin * flip, cos]])
    centre = np.rint(cell + shift) if exact else cell + shift
    whole, reach = np.array(image.pixels.shape[1::-1]), PATCH_PX // 2 - rng.integers(4)
    low = np.minimum(np.maximum(cell.astype(int) - reach, 0), whole - 1)
    high = np.minimum(np.maximum(cell.astype(int) + reach, low + 1), whole)
    if rng.random() < cut:
        for axis in rng.permutation(2)[: 1 + (rng.random() < 0.3)]:
            reach = rng.integers(EDGE_MARGIN_PX + 1, VIEW_PX // 2)
            if rng.random() < 0.5:
                low[axis] = max(low[axis], int(cell[axis]) - reach)
            else:
                high[axis] = min(high[axis], int(cell[axis]) + reach)
    return Placement(np.column_stack([linear, centre - linear.sum(1) * size / 2]), low, high - low)


def cut_out(image: Image, placement: Placement, size: int) -> RGB:
    (x, y), (width, height) = placement.corner, placement.extent
    matrix = placement.matrix.copy()
    matrix[:, 2] += matrix[:, :2].sum(1) / 2 - 0.5 - placement.corner  # OpenCV counts from pixel centres.
    return cv2.warpAffine(
        image.pixels[y : y + height, x : x + width], matrix, (size, size),
        flags=cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_REFLECT,
    )  # fmt: skip


def transplant(view: RGB, host: RGB, rng: np.random.Generator) -> RGB:
    """The central cell of `view` in the surroundings of `host`, which take its colours."""
    steps = np.arange(len(view), dtype=np.float32) - (len(view) - 1) / 2
    kept = np.clip((rng.uniform(*CELL_RADIUS_PX) - np.hypot(steps, steps[:, None])) / 4 + 0.5, 0, 1)
    own, other = Stain.of(view), Stain.of(host)
    between = Stain((2 * own.mean + other.mean) / 3, (own.spread + other.spread) / 2)
    return cv2.blendLinear(view, transfer(host, other, between), kept, 1 - kept)


def levelled(view: RGB, colour: Array) -> RGB:
    """With its nuclei changed so that the darkest near the middle has about those optical densities."""
    density, near = to_density(view), slice(len(view) // 3, -(len(view) // 3))
    red = cv2.blur(density[..., 0], (2, 2))
    darkest = np.argpartition(red[near, near], -30, None)[-30:]
    ground, peak = float(np.median(red)), density[near, near].reshape(-1, 3)[darkest].mean(0).clip(0.1)
    wanted = colour / peak
    gain = np.clip(wanted[0], 0.55, 1.7) * np.clip(wanted / wanted[0], 0.85, 1.25)  # Pigment keeps some of its hue.
    nuclear = np.clip((red - ground) / max(peak[0] - ground, 0.4), 0, 1)[..., None]
    return from_density(density * (1 + (gain - 1).astype(np.float32) * (0.2 + 0.8 * nuclear)))


def render(image: Image, view: RGB, rng: np.random.Generator, lender: RGB, generated: bool = False) -> RGB:
    """Vary a view of `image`. It may take the colours of `lender`, any other image, so that they tell no source."""
    if generated:
        view = lookalikes.paint(view, rng)
    elif len(view) == VIEW_PX and rng.random() < 0.2:  # Only a classifier's view is centred on its cell.
        view = lookalikes.vary_cell(view, rng)
    if not generated and rng.random() < LEVELLED:
        view = levelled(view, np.multiply(CHROMATIN_OD, np.exp(rng.normal(0, 0.22) + rng.normal(0, 0.06, 3))))
    if rng.random() < LENT_COLOURS:
        view = transfer(view, Stain.of(view), Stain.of(lender[:PATCH_PX, :PATCH_PX]))
    # A slide is scanned before it is corrected: a pale one gains noise, and a dark one has lost detail.
    paleness = np.exp(rng.uniform(*np.log(SCANNED_AT))) if rng.random() < 0.35 else 1
    view = _scan(_vary_stain(view, paleness, rng), image.scanned, rng)
    return view if paleness == 1 else cv2.LUT(view, from_density(OPTICAL_DENSITY[None] / paleness))


def _vary_stain(view: RGB, paleness: float, rng: np.random.Generator) -> RGB:
    """What the correction leaves: it goes by a slide's typical nucleus, and tissues, dyes and scanners differ."""
    spread = 1 if rng.random() < 0.75 else 0.3
    strength, eosin, saturation, contrast = np.exp(spread * rng.normal(0, (0.18, 0.25, 0.15, 0.12)))
    dyes = _HAEMATOXYLIN + eosin * (np.eye(3) - _HAEMATOXYLIN)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3) * np.exp(spread * rng.normal(0, 0.06, 3))
    mix += spread * rng.normal(0, 0.025, (3, 3))
    matrix = np.column_stack([strength * mix @ dyes, spread * (rng.normal(0, 0.025, 3) + rng.normal(0, 0.05))])
    density = cv2.pow(to_density(view) + np.float32(1e-3), contrast)
    return from_density(np.maximum(cv2.transform(density, matrix), np.float32(0.6 * strength) * density) * paleness)


def _coded(view: RGB, quality: int, rng: np.random.Generator) -> RGB:
    x, y = rng.integers(jpeg.BLOCK_PX, size=2)
    return jpeg.round_trip(cv2.copyMakeBorder(view, y, 0, x, 0, cv2.BORDER_REPLICATE), quality)[y:, x:]


def _scan(view: RGB, scanned: bool, rng: np.random.Generator) -> RGB:
    """Another lens, sensor and coding."""
    if rng.random() < (BLURRED_AGAIN if scanned else BLURRED):
        view = defocus(view, rng.uniform(0.5, 1.4))  # The published radius of 1 to 3 px is at twice this resolution.
    if rng.random() < 0.3:
        amount = rng.uniform(0.2, 1.3)
        view = cv2.addWeighted(view, 1 + amount, cv2.GaussianBlur(view, (5, 5), rng.uniform(0.7, 1.3)), -amount, 0)
    if rng.random() < 0.2:
        x, y = rng.integers(len(_GRAIN) - len(view), size=2)
        grain = _GRAIN[y : y + len(view), x : x + len(view)]
        view = cv2.addWeighted(view, 1, grain, rng.uniform(1, 4), 0, dtype=cv2.CV_8U)
    if rng.random() < (RESCANNED_AGAIN if scanned else RESCANNED):
        size, mpp = len(view), (0.25, MPP, rng.uniform(0.33, 0.58))[rng.integers(3)]
        side = round(size * MPP / mpp)
        view = resize(_coded(resize(view, side, side), int(rng.integers(55, 86)), rng), size, size)
    return _coded(view, jpeg.ANALYSIS_QUALITY, rng) if rng.random() < 0.6 else view
