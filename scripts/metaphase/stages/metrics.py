"""Apply the threshold, and turn cells and areas into the figures of a slide."""

from dataclasses import replace
from typing import Any

import numpy as np

from metaphase.core import layout
from metaphase.core.job import Job
from metaphase.core.records import Record
from metaphase.counting.atypical import atypical_share
from metaphase.counting.cells import counted_cells
from metaphase.counting.hotspot import find_hotspot
from metaphase.counting.nuclei import nuclei_rich
from metaphase.imaging.mask import Mask
from metaphase.imaging.types import Array, Points
from metaphase.stages.common import read_mask
from metaphase.store.cells import points_of, read_cells, write_cells
from metaphase.store.images import read_grey


def _hotspot(job: Job, points: Points, counted: Mask) -> tuple[dict[str, Any], list[str]]:
    area, window = counted.area_mm2(job.mpp), job.settings.counting.hotspot_mm2
    if area < window:
        return {"hotspot_count": len(points), "hotspot_mm2": round(area, 5)}, ["small_sample"]
    if (spot := find_hotspot(points, counted, job.mpp, window)) is None:
        return {}, ["no_hotspot"]
    position = {"hotspot_x": round(spot.x), "hotspot_y": round(spot.y)}
    return {"hotspot_count": spot.count, "hotspot_mm2": round(spot.tissue_mm2, 5)} | position, []


def _in_nuclei_rich(job: Job, points: Points, counted: Mask) -> dict[str, Any]:
    if layout.NUCLEI not in job.earlier["candidates"].files:
        return {}
    share = read_grey(job.folder / layout.NUCLEI)
    rich = replace(counted, array=counted.array & nuclei_rich(share, job.mpp * counted.width / share.shape[1]))
    return {
        "nuclei_rich_mm2": round(rich.area_mm2(job.mpp), 5),
        "n_mitoses_nuclei_rich": int(rich.contains(points).sum()),
    }


def _atypical(calls: Array, card: dict[str, Any]) -> dict[str, Any]:
    if not card["given"]:
        return {}
    share = atypical_share(int(calls.sum()), len(calls), card["sensitivity"], card["specificity"])
    return {"n_atypical": int(np.sum(calls)), "atypical_share": None if share is None else round(share, 3)}


def run(job: Job) -> Record:
    threshold = job["threshold"] if job.settings.classifier.threshold is None else job.settings.classifier.threshold
    cells = counted_cells(read_cells(job.folder / layout.SCORES), threshold, job["atypical"]["threshold"])
    write_cells(job.folder / layout.MITOSES, cells)
    points, counted = points_of(cells), read_mask(job, layout.COUNTABLE)
    area = counted.area_mm2(job.mpp)
    hotspot, flags = _hotspot(job, points, counted)
    values = {"counted_mm2": round(area, 5), "n_mitoses": len(points), "mitoses_per_mm2": round(len(points) / area, 4)}
    return Record(
        flags=flags,
        values=values | hotspot | _in_nuclei_rich(job, points, counted) | _atypical(cells["atypical"], job["atypical"]),
    )
