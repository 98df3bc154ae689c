"""The whole default run beside OpenSlide's reading of the same tissue: python benchmarks/pipeline.py DATA."""

import argparse
import tempfile
import time
from pathlib import Path

import openslide
import pandas as pd
from measure import apart, measure
from mosaic import write_mosaic

from metaphase.imaging.mask import Mask
from metaphase.store.images import read_grey

READ_PX = 1920
"""Whole TIFF tiles, which is OpenSlide's fastest way."""


def read_with_openslide(path: Path, mask_file: Path) -> float:
    """CPU seconds for level 0, scaled to the area of the mask, so that no glass is charged to OpenSlide."""
    with openslide.OpenSlide(path) as slide:
        share = Mask(read_grey(mask_file) > 127, *slide.dimensions).coverage(READ_PX)
        rows, columns = (share > 0.5).nonzero()
        start = time.process_time()
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            slide.read_region((column * READ_PX, row * READ_PX), 0, (READ_PX, READ_PX))
        return (time.process_time() - start) * share.sum() / len(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the reference data (docs/models.md)")
    parser.add_argument("--area", type=float, default=104, help="mm² of tissue")
    parser.add_argument("--mpp", type=float, default=0.25)
    parser.add_argument("--codec", default="jpeg-rgb")
    parser.add_argument("--slides", type=Path, help="keep the assembled slide here, for the next time")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        slide, out = (
            (options.slides or Path(scratch)) / f"{options.codec}-{options.mpp}-{options.area:g}.svs",
            Path(scratch) / "out",
        )
        if not slide.exists():
            apart(write_mosaic, slide, options.data, options.area, options.mpp, options.codec)
        cpu, wall, memory = measure("metaphase", "run", slide, "-o", out, "--cores", "1")
        peer = read_with_openslide(slide, out / "slides" / slide.stem / "tissue.png")
        row = pd.read_csv(out / "slides.csv").iloc[0]
        print(
            f"{slide.name}: {slide.stat().st_size / 1e6:.0f} MB, {row.tissue_mm2:.1f} mm², "
            f"{row.n_candidates} candidates, {row.n_mitoses} mitoses"
        )
        for file in sorted((out / "logs" / slide.stem).glob("*.tsv"), key=lambda path: path.stat().st_mtime):
            print(f"  {file.name.split('.')[0]:11} {pd.read_csv(file, sep=chr(9)).s[0]:6.1f} s of wall time")
        disk = sum(path.stat().st_size for path in out.rglob("*")) / 1e6
        print(
            f"Metaphase  {cpu:.1f} CPU s, {wall:.1f} s of wall time, {memory:.0f} MB in the largest process, "
            f"{disk:.0f} MB written"
        )
        print(f"OpenSlide  {peer:.1f} CPU s\nRatio      {cpu / peer:.2f}")


if __name__ == "__main__":
    main()
