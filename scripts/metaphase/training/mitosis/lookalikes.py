"""Generated look-alikes that the labelled data lacks, painted onto views that hold no mitosis."""

import cv2
import numpy as np

from metaphase.imaging.augment import defocus
from metaphase.imaging.stain import from_density, to_density
from metaphase.imaging.types import RGB, Array


def _blobs(size: int, centres: Array, radii: Array, rng: np.random.Generator) -> Array:
    """Soft-edged ellipses, as a size x size x 1 cover. Centres are relative to the middle of the view."""
    cover = np.zeros((size, size), np.uint8)
    for centre, radius in zip((centres + size / 2).tolist(), radii.tolist(), strict=True):
        box = centre, (2 * radius, 2 * radius * rng.uniform(0.7, 1)), rng.uniform(0, 180)
        cv2.ellipse(cover, box, 255, -1, cv2.LINE_AA)
    return cv2.GaussianBlur(cover.astype(np.float32) / 255, (0, 0), rng.uniform(0.4, 0.8))[..., None]


def _chromatin(density: Array, rng: np.random.Generator) -> Array:
    """The colour of the view's darkest pixels, a little denser."""
    flat = density.reshape(-1, 3)
    return flat[np.argsort(flat.sum(1))[-20:]].mean(0) * rng.uniform(1, 1.4)


def apoptosis(view: RGB, rng: np.random.Generator) -> RGB:
    """Smooth, round fragments of chromatin in dense pink cytoplasm."""
    density, size, count = to_density(view), len(view), rng.integers(1, 5)
    body = _blobs(size, np.zeros((1, 2)), rng.uniform(6, 10, 1), rng)
    cytoplasm = np.median(density, (0, 1)) * rng.uniform(0.5, 1) + rng.uniform(0, 0.6) * np.array([0.15, 1, 0.45])
    fragments = _blobs(
        size, rng.normal(0, 3.5 * (count > 1), (count, 2)), rng.uniform(1.5, 5.5 - 0.6 * count, count), rng
    )
    return from_density(
        (density * (1 - body) + cytoplasm * body) * (1 - fragments) + _chromatin(density, rng) * fragments
    )


def necrosis(view: RGB, rng: np.random.Generator) -> RGB:
    """Nuclear dust scattered over tissue that has lost its structure."""
    density, count = to_density(view), rng.integers(12, 45)
    dust = _blobs(len(view), rng.uniform(-0.5, 0.5, (count, 2)) * len(view), rng.uniform(0.6, 2.4, count), rng)
    ground = 0.5 * density + 0.5 * np.median(density, (0, 1))
    return from_density(ground * (1 - dust) + _chromatin(density, rng) * dust)


def pigment(view: RGB, rng: np.random.Generator) -> RGB:
    """Granules of melanin, haemosiderin, formalin pigment or carbon."""
    count = rng.integers(6, 40)
    cover = _blobs(len(view), rng.normal(0, rng.uniform(2, 6), (count, 2)), rng.uniform(0.6, 2, count), rng)
    colour = np.array([0.55, 0.9, 1.4]) * rng.uniform(0.8, 2) if rng.random() < 0.6 else np.full(3, rng.uniform(2, 3.5))
    return from_density(to_density(view) * (1 - 0.6 * cover) + cover * colour)


def carbon(view: RGB, rng: np.random.Generator) -> RGB:
    """A macrophage full of black dust, which lies in clumps, often in a ring around its nucleus."""
    density, size, count = to_density(view), len(view), rng.integers(80, 350)
    radius, angles = rng.uniform(5, 11) * (rng.random() < 0.6), rng.uniform(0, rng.uniform(4, 9), count // 5)
    clumps = radius * np.column_stack([np.cos(angles), np.sin(angles)])
    clumps += rng.normal(0, 1.7 if radius else rng.uniform(2.5, 5), clumps.shape)
    grains = clumps[rng.integers(len(clumps), size=count)] + rng.normal(0, rng.uniform(0.6, 1.5), (count, 2))
    heaps = np.histogram2d(grains[:, 0], grains[:, 1], size, [(-size / 2, size / 2)] * 2)[0]
    dust = 1 - np.exp(-rng.uniform(0.7, 1.8) * cv2.GaussianBlur(heaps, (0, 0), rng.uniform(0.55, 1.1)))[..., None]
    body = _blobs(size, np.zeros((1, 2)), rng.uniform(9, 14, 1), rng) * rng.uniform(0.2, 0.9)
    colour = np.array([1, rng.uniform(1, 1.15), rng.uniform(0.9, 1.15)]) * rng.uniform(1.6, 2.8)
    cell = density * (1 - body) + np.quantile(density, 0.35, (0, 1)) * body
    return from_density(cell * (1 - 0.85 * dust) + dust * colour)


def ink(view: RGB, rng: np.random.Generator) -> RGB:
    """Clots of black, blue or green margin ink."""
    count = rng.integers(2, 12)
    cover = _blobs(len(view), rng.normal(0, rng.uniform(2, 9), (count, 2)), rng.uniform(1, 6, count), rng)
    colour = np.array([(3, 3, 3), (3, 1.3, 0.2), (2.6, 0.6, 1.5)][rng.integers(3)]) * rng.uniform(0.8, 1.4)
    return from_density(to_density(view) * (1 - cover) + cover * colour)


def fold(view: RGB, rng: np.random.Generator) -> RGB:
    """A band in which the section lies double."""
    density, angle = to_density(view), rng.uniform(0, np.pi)
    steps = np.arange(len(view)) - len(view) / 2
    across = np.abs(steps * np.cos(angle) + steps[:, None] * np.sin(angle) + rng.normal(0, 3))
    band = np.clip(rng.uniform(3, 16) - across, 0, 1)[..., None]
    return from_density(density + band * to_density(defocus(view, 1.5))[::-1, ::-1] * rng.uniform(0.6, 1.3))


def crush(view: RGB, rng: np.random.Generator) -> RGB:
    """Nuclei squeezed, darkened and smeared along one direction."""
    angle = rng.uniform(0, np.pi)
    axes = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    linear = axes @ np.diag([rng.uniform(1.5, 3), rng.uniform(0.45, 0.8)]) @ axes.T
    centre = np.full(2, (len(view) - 1) / 2)
    warped = cv2.warpAffine(
        view, np.column_stack([linear, centre - linear @ centre]), view.shape[:2], borderMode=cv2.BORDER_REFLECT
    )
    return from_density(to_density(warped) * rng.uniform(1, 1.4))


def blur(view: RGB, rng: np.random.Generator) -> RGB:
    return defocus(view, rng.uniform(2, 5))


def pyknosis(view: RGB, rng: np.random.Generator) -> RGB:
    """One smooth, evenly dense nucleus, as of a lymphocyte or a dying cell, often in a clear space."""
    density, radius = to_density(view), rng.uniform(3.5, 9, 1)
    body = _blobs(len(view), rng.normal(0, 1.5, (1, 2)), radius + rng.uniform(2, 8), rng)
    nucleus = _blobs(len(view), np.zeros((1, 2)), radius, rng)
    grain = 1 + rng.uniform(0, 0.3) * cv2.GaussianBlur(rng.standard_normal(view.shape[:2]), (0, 0), 0.9)[..., None]
    cytoplasm = np.median(density, (0, 1)) * rng.uniform(0.2, 1.1)
    chromatin = _chromatin(density, rng) * rng.uniform(0.5, 1) * grain
    return from_density((density * (1 - body) + cytoplasm * body * grain) * (1 - nucleus) + chromatin * nucleus)


def vary_cell(view: RGB, rng: np.random.Generator) -> RGB:
    """Clear the central cell's cytoplasm, or darken its chromatin. Neither makes or unmakes a mitosis."""
    density, middle = to_density(view), len(view) // 2
    red = cv2.blur(density[..., 0], (3, 3))
    ground, peak = np.percentile(red, 35), red[middle - 4 : middle + 4, middle - 4 : middle + 4].max()
    chromatin = np.clip((red - ground) / max(peak - ground, 0.1) * 3 - 0.6, 0, 1)[..., None]
    cell = _blobs(len(view), np.zeros((1, 2)), rng.uniform(9, 16, 1), rng)
    if rng.random() < 0.5:
        return from_density(density * (1 - rng.uniform(0.4, 0.85) * cell * (1 - chromatin)))
    return from_density(density * (1 + rng.uniform(0.15, 0.6) * cell * chromatin))


KINDS = apoptosis, apoptosis, pyknosis, pyknosis, necrosis, pigment, carbon, carbon, ink, fold, crush, blur


def paint(view: RGB, rng: np.random.Generator) -> RGB:
    return KINDS[rng.integers(len(KINDS))](view, rng)
