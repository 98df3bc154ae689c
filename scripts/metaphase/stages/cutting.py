"""The pictures that stages cut from a slide: its counted cells and hotspot, and spares for later questions."""

import zlib

import numpy as np

from metaphase.core import layout
from metaphase.imaging import jpeg
from metaphase.imaging.mask import Mask
from metaphase.imaging.types import Array, Points
from metaphase.mitosis.drawing import doubt, draw, shared_out
from metaphase.slides.slide import Slide
from metaphase.store.cells import write_cells
from metaphase.store.pictures import Picture, Pictures, Square, read_pictures, write_pictures
from metaphase.store.sources import best_source, slide_cutter
from metaphase.workflow.job import Job

CELL_PX, HOTSPOT_PX, QUALITY = 128, 900, 80
SPARE_CELLS, SPARE_PLACES = 40, 24
SPARE_CELL_UM, SPARE_PLACE_UM, SPARE_PX = 200, 384, 400


def cut(job: Job, cells: list[Square], hotspots: list[Square]) -> Pictures:
    """Holds no entry for a square of which no picture is left."""
    path, slide_key = job.folder / layout.PICTURE_CACHE, job.earlier["thumbnail"].key
    known, widths = read_pictures(path, slide_key), dict.fromkeys(cells, CELL_PX) | dict.fromkeys(hotspots, HOTSPOT_PX)
    wanted = [at for at in widths if at not in known or (job.present and not known[at].from_slide)]
    if not wanted:
        return known
    with best_source(job.slide if job.present else None, job.folder, job.identity, job.size) as source:
        for square in sorted(wanted, key=lambda at: (at in hotspots, at.y)):  # So that each block is decoded once.
            if source and source.shows(square) and (source.kind == "slide" or square not in hotspots):
                known[square] = Picture(
                    jpeg.encode(source.cut(square, widths[square]), QUALITY), source.kind == "slide"
                )
    write_pictures(path, slide_key, known)
    return known


def keep_spares(job: Job, slide: Slide, tissue: Mask, points: Points, scores: Array) -> None:
    """If no tiles stay, a deleted slide can still be asked about these cells and places, drawn beforehand."""
    rng, chances = np.random.default_rng(zlib.crc32(job.identity.encode())), shared_out(doubt(scores), SPARE_CELLS)
    drawn, places = draw(chances, rng.random(), rng), tissue.places(SPARE_PLACES, rng).round(1)
    squares = [Square(x, y, SPARE_CELL_UM / job.mpp) for x, y in points[drawn].tolist()]
    squares += [Square(x, y, SPARE_PLACE_UM / job.mpp) for x, y in places.tolist()]
    cutter = slide_cutter(slide)
    pictures = {square: Picture(jpeg.encode(cutter(square, SPARE_PX), QUALITY), True) for square in squares}
    write_pictures(job.folder / layout.SPARE_PICTURES, job.identity, pictures)
    x, y = np.vstack([points[drawn], places]).T
    write_cells(
        job.folder / layout.SPARES, {"x": x, "y": y, "chance": np.append(chances[drawn], [np.nan] * len(places))}
    )
