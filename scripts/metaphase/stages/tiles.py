"""Decode the tissue once, into tiles."""

import os
from typing import Any

import numpy as np

from metaphase.core import layout
from metaphase.core.job import Job
from metaphase.core.records import Record
from metaphase.slides.opening import open_slide
from metaphase.slides.plane import Plane
from metaphase.slides.scale import magnification
from metaphase.stages.common import read_mask
from metaphase.store.tiles import write_tiles

ENLARGE_UP_TO = 1.3
"""A coarser slide is tiled at its own scale."""


def _reader_attributes(job: Job, size_level0: int) -> dict[str, Any]:
    """CLAM and TRIDENT mean different things by `patch_size`. Stated at level 0, both read the right area."""
    size = job["width_px"], job["height_px"]
    clam = {
        "patch_size": size_level0,
        "patch_level": 0,
        "downsample": (1.0, 1.0),
        "level_dim": size,
        "downsampled_level_dim": size,
    }
    trident = {"patch_size_level0": size_level0, "overlap": 0, "level0_width": size[0], "level0_height": size[1]}
    power = dict.fromkeys(("level0_magnification", "target_magnification"), max(1, round(magnification(job.mpp))))
    return {"name": job.folder.name} | clam | trident | power


def run(job: Job) -> Record:
    settings, size = job.settings.tiles, job.settings.tiles.size_px
    downsample = settings.mpp / job.mpp if job.mpp <= settings.mpp * ENLARGE_UP_TO else 1
    with open_slide(job.slide) as slide:
        plane = Plane(slide, downsample)
        share = read_mask(job, layout.TISSUE).coverage(size * plane.downsample)
        corners = np.argwhere((share > 0) & (share >= settings.min_tissue))[:, ::-1] * size
        coords = np.rint(corners * plane.downsample)
        attributes = {
            "storage": settings.storage,
            "jpeg_quality": settings.jpeg_quality,
            "size_px": size,
            "mpp": job.mpp * plane.downsample,
            "downsample": plane.downsample,
            "asked_downsample": downsample,
            "synthetic": False,
            "slide_path": np.bytes_(os.fsencode(job.slide)),
            "slide_identity": job.identity,
        }
        images = (plane.read(x, y, size, size) for x, y in corners.tolist())
        write_tiles(
            job.folder / layout.TILES,
            coords,
            images,
            attributes,
            _reader_attributes(job, round(size * plane.downsample)),
        )
        return Record(
            values={"n_tiles": len(coords)},
            details={"unreadable_in_tiles": sorted(slide.unreadable | slide.unscanned)},
        )
