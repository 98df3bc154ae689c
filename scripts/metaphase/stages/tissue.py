"""Find the tissue in the thumbnail."""

from metaphase.core import layout
from metaphase.core.errors import SlideError
from metaphase.core.job import Job
from metaphase.core.records import Record
from metaphase.imaging.mask import Mask
from metaphase.store.images import read_rgb, write_png
from metaphase.tissue.segment import segment
from metaphase.tissue.stain_kind import looks_like_he


def run(job: Job) -> Record:
    thumbnail = read_rgb(job.folder / layout.THUMBNAIL)
    found = segment(thumbnail, job.mpp * job["width_px"] / thumbnail.shape[1], job.settings.tissue, job.threads)
    write_png(job.folder / layout.TISSUE, found.tissue)
    if not found.tissue.any():
        if job["unreadable_in_thumbnail"]:
            raise SlideError(
                f"unreadable: tiles of {job.slide.name} cannot be decoded, and the rest is empty. Download it again."
            )
        reason = f"no tissue found in {job.slide.name}. Look at its {layout.THUMBNAIL}."
        return Record("no_tissue", reason, values={"tissue_mm2": 0.0})
    flags = (
        ["not_he", "fluorescence"] if found.dark_field else [] if looks_like_he(thumbnail, found.tissue) else ["not_he"]
    )
    area = Mask(found.tissue, job["width_px"], job["height_px"]).area_mm2(job.mpp)
    return Record(flags=flags, values={"tissue_mm2": round(area, 5)})
