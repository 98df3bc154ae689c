"""The demo cohort: generated slides, with no real tissue and no patient behind them."""

from pathlib import Path

from metaphase.core.errors import UsageError
from metaphase.core.files import write_if_changed
from metaphase.demo.svs import Codec, write_svs
from metaphase.demo.tissue import MPP, draw_tissue
from metaphase.imaging.pixels import resize
from metaphase.imaging.types import Points

NOTICE = "These slides are generated: drawn by a program, not scanned. Their counts say nothing about accuracy.\n"


def write_generated_slide(
    path: Path,
    *,
    size_mm: tuple[float, float] = (0.5, 0.4),
    mitoses: int = 6,
    seed: int = 0,
    mpp: float = 0.25,
    codec: Codec = "jpeg-rgb",
) -> Points:
    """Returns the drawn mitoses, in level-0 pixels."""
    width, height = (round(side * 1000 / MPP) for side in size_mm)
    image, points = draw_tissue(width, height, mitoses, seed)
    write_svs(path, resize(image, round(width * MPP / mpp), round(height * MPP / mpp)), mpp, codec=codec, quality=80)
    return points * MPP / mpp


def write_demo(folder: Path) -> None:
    if folder.is_file() or (folder.is_dir() and any(folder.iterdir()) and not (folder / "GENERATED.txt").exists()):
        raise UsageError(f"{folder} is not empty. Give a new folder for the demo.")
    write_if_changed(folder / "GENERATED.txt", NOTICE)
    slides: list[tuple[str, tuple[float, float], int, float, Codec]] = [
        ("generated-busy-40x", (2.4, 2.0), 40, 0.25, "jpeg-rgb"),
        ("generated-quiet-20x", (2.4, 2.0), 5, 0.5, "jpeg-ycbcr"),
        ("generated-biopsy-40x", (1.2, 0.5), 8, 0.25, "jpeg2000-ycbcr"),
    ]
    for seed, (name, size_mm, mitoses, mpp, codec) in enumerate(slides):
        if not (path := folder / f"{name}.svs").exists():
            write_generated_slide(path, size_mm=size_mm, mitoses=mitoses, seed=seed, mpp=mpp, codec=codec)
