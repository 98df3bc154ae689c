"""Apply the threshold and the regions, and turn cells and areas into the figures of a slide."""

from dataclasses import replace
from typing import Any

import numpy as np

from metaphase.cohort.reviews import decisions_on
from metaphase.core import layout
from metaphase.core.files import write_bytes
from metaphase.core.job import Job
from metaphase.core.records import Record
from metaphase.counting import regions
from metaphase.counting.atypical import atypical_share
from metaphase.counting.cells import counted_cells
from metaphase.counting.grading import nottingham_score
from metaphase.counting.hotspot import Hotspot, find_hotspot
from metaphase.counting.nuclei import nuclei_rich
from metaphase.counting.review import apply_decisions
from metaphase.imaging.mask import Mask
from metaphase.imaging.types import Array, Points
from metaphase.stages.common import read_mask
from metaphase.store.cells import points_of, read_cells, write_cells
from metaphase.store.images import read_grey, write_png
from metaphase.store.qupath import write_qupath
from metaphase.store.regions import read_region

FLAGGED_SHARE = 0.1


class _Area:
    """The tissue in which cells count."""

    def __init__(self, job: Job, record: Record) -> None:
        countable = read_mask(job, layout.COUNTABLE)
        usable = countable.array
        for name, file, flag, excluded in (
            ("spoiled_mm2", layout.SPOILED, "heavy_pen", job.settings.counting.exclude_spoiled),
            ("blurred_mm2", layout.BLURRED, "blur", job.settings.counting.exclude_blurred),
        ):
            if job.has(file):
                part = replace(countable, array=countable.array & read_mask(job, file).array)
                record.values[name] = round(part.area_mm2(job.mpp), 5)
                record.flags += [flag] * (part.area_mm2(job.mpp) > FLAGGED_SHARE * countable.area_mm2(job.mpp))
                usable = usable & ~part.array if excluded else usable
        self._usable = self.mask = replace(countable, array=usable)
        self.region = None
        for path in job.attachments.get("regions", ()):
            self.region = read_region(path, job["origin"], job["width_px"], job["height_px"])
            write_bytes(job.folder / layout.kept_copy("regions", path), path.read_bytes())
            self.mask = regions.limit(self._usable, self.region)
        self.mm2 = self.mask.area_mm2(job.mpp)

    def contains(self, points: Points) -> Array:
        return self._usable.contains(points) & (True if self.region is None else regions.inside(self.region, points))


def _hotspot(job: Job, points: Points, area: _Area, record: Record) -> Hotspot | None:
    settings = job.settings.counting
    if area.mm2 < settings.hotspot_mm2:
        record.values |= {"hotspot_count": len(points), "hotspot_mm2": round(area.mm2, 5)}
        record.flags.append("small_sample")
        return None
    if (spot := find_hotspot(points, area.mask, job.mpp, settings.hotspot_mm2)) is None:
        record.flags.append("no_hotspot")
        return None
    record.values |= {"hotspot_count": spot.count, "hotspot_mm2": round(spot.tissue_mm2, 5)}
    record.values |= {"hotspot_x": round(spot.x, 1), "hotspot_y": round(spot.y, 1)}
    if settings.nottingham and area.region is not None:
        record.values["nottingham_score_uncalibrated"] = nottingham_score(spot.count, spot.tissue_mm2)
    return spot


def _in_nuclei_rich(job: Job, points: Points, counted: Mask) -> dict[str, Any]:
    if not job.has(layout.NUCLEI):
        return {}
    share = read_grey(job.folder / layout.NUCLEI)
    rich = replace(counted, array=nuclei_rich(share, job.mpp * counted.step[0]))
    area = replace(rich, array=rich.array & counted.array).area_mm2(job.mpp)
    return {"nuclei_rich_mm2": round(area, 5), "n_mitoses_nuclei_rich": int(rich.contains(points).sum())}


def _atypical(calls: Array, card: dict[str, Any]) -> dict[str, Any]:
    if not card["given"]:
        return {}
    share = atypical_share(int(calls.sum()), len(calls), card["sensitivity"], card["specificity"])
    return {"n_atypical": int(calls.sum()), "atypical_share": None if share is None else round(share, 3)}


def _reviewed(job: Job, points: Points, area: _Area, record: Record) -> Array:
    decisions = decisions_on(job.folder.name, job.identity, job.attachments.get("review", ()))
    review = apply_decisions(points, np.array([(d.x, d.y, d.accepted) for d in decisions], float), job.mpp)
    added, rejected = int(area.contains(review.only_accepted).sum()), int((review.accepted == 0).sum())
    if reviewed := int((~np.isnan(review.accepted)).sum()) + added:
        record.values |= {
            "n_reviewed": reviewed,
            "n_rejected": rejected,
            "n_mitoses_reviewed": len(points) - rejected + added,
        }
    return np.array([value if np.isnan(value) else int(value) for value in review.accepted], object)


def run(job: Job) -> Record:
    record = Record()
    area = _Area(job, record)
    record.values |= {"counted_mm2": round(area.mm2, 5), "count_basis": "tissue" if area.region is None else "region"}
    if not record.values["counted_mm2"]:
        record.reason = "not counted: no tissue is left " + (
            "that is in focus and free of pen." if area.region is None else "inside its region."
        )
        return record
    threshold = job["threshold"] if job.settings.classifier.threshold is None else job.settings.classifier.threshold
    cells = counted_cells(read_cells(job.folder / layout.SCORES), threshold, job["atypical"]["threshold"])
    kept = area.contains(points_of(cells))
    cells = {name: column[kept] for name, column in cells.items()}
    points = points_of(cells)
    record.values |= {"n_mitoses": len(points)} | _in_nuclei_rich(job, points, area.mask)
    record.values |= _atypical(cells["atypical"], job["atypical"])
    spot = _hotspot(job, points, area, record)
    accepted = _reviewed(job, points, area, record)
    write_cells(job.folder / layout.MITOSES, cells | ({"accepted": accepted} if "review" in job.attachments else {}))
    write_png(job.folder / layout.COUNTED, area.mask.array)
    circle = (spot.x, spot.y, spot.radius_px) if spot else None
    write_qupath(job.folder / layout.QUPATH, read_mask(job, layout.TISSUE), circle, cells, job.mpp, job["origin"])
    return record
