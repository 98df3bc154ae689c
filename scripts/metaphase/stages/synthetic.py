"""Write a few augmented tiles. They are marked as synthetic, and no count reads them."""

import zlib

import numpy as np

from metaphase.core import layout
from metaphase.core.job import Job
from metaphase.core.records import Record
from metaphase.stages.common import read_mask
from metaphase.store.tiles import Tiles, write_tiles
from metaphase.synthesis.classical import augmented, choose_sources


def run(job: Job) -> Record:
    settings = job.settings.synthetic
    rng = np.random.default_rng([settings.seed, zlib.crc32(job.identity.encode())])
    with Tiles(job.folder / layout.TILES) as tiles:
        step = tiles.size_px * tiles.attributes["downsample"]
        columns, rows = tiles.grid.T
        sources = choose_sources(read_mask(job, layout.TISSUE).coverage(step)[rows, columns], settings.count, rng)
        storage = "lossless" if tiles.attributes["storage"] == "lossless" else "jpeg"
        attributes = tiles.attributes | {"synthetic": True, "storage": storage}
        write_tiles(
            job.folder / layout.SYNTHETIC,
            tiles.coords[sources],
            augmented(tiles, sources, settings, rng),
            attributes,
            {},
        )
    return Record(values={"n_synthetic": len(sources)})
