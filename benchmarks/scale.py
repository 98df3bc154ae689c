"""Large cohorts and large slides, from generated tissue: python benchmarks/scale.py cohorts|slides."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import apart, measure

from metaphase.core.layout import WORKFLOW
from metaphase.demo.svs import write_svs
from metaphase.demo.tissue import draw_tissue
from metaphase.imaging.pixels import BlockPixels, resize

PATTERN_PX = 960


def cohorts(scratch: Path) -> None:
    for count in (1000, 10_000):
        slides, out = scratch / f"in-{count}", scratch / f"out-{count}"
        for number in range(count):
            (slides / str(number)).mkdir(parents=True)
            (slides / str(number) / f"TCGA-AA-{number:04}-01Z-00-DX1.svs").write_text(str(number))
        snakemake = "--snakefile", WORKFLOW / "Snakefile", "--dry-run", "--quiet", "all", "--cores", 1
        for command in (
            ("metaphase", "run", slides, "-o", out, "--dry-run"),
            ("snakemake", *snakemake, "--config", f"slides={slides}", f"outdir={out}"),
        ):
            print(
                f"{count} slides, dry run of {command[0]}: "
                + "{:.1f} CPU s, {:.1f} s, {:.0f} MB".format(*measure(*command))
            )


def write_large(path: Path, side: int, pyramid: bool) -> None:
    """A 40x slide with a disc of tissue that covers a third of it."""
    tissue = resize(draw_tissue(1200, 1200, 4, 0)[0][360:840, 360:840], PATTERN_PX, PATTERN_PX)
    glass, middle = np.full_like(tissue, 242), side / PATTERN_PX / 2

    def block(column: int, row: int) -> np.ndarray:
        return tissue if np.hypot(column - middle, row - middle) < 0.65 * middle else glass

    write_svs(path, BlockPixels(side, side, (PATTERN_PX, PATTERN_PX), block), 0.25, pyramid=pyramid)


def slides(scratch: Path) -> None:
    for side, pyramid in ((40_000, False), (100_000, True)):
        slide, out = scratch / f"{side}.svs", scratch / f"out-{side}"
        apart(write_large, slide, side, pyramid)
        figures = measure("metaphase", "run", slide, "-o", out, "--cores", 1)
        area = pd.read_csv(out / "slides.csv").tissue_mm2[0]
        print(
            f"{side} px a side, {'pyramid' if pyramid else 'one level'}, {area:.0f} mm²: "
            + "{:.1f} CPU s, {:.1f} s, {:.0f} MB".format(*figures)
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        {"cohorts": cohorts, "slides": slides}[sys.argv[1]](Path(folder))
