"""GeoJSON that QuPath imports."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely

from metaphase.core.files import write_bytes
from metaphase.imaging.mask import Mask
from metaphase.store.cells import CellTable

FORMAT = 1
CELL_RADIUS_UM = 8
_COLOURS = {"Tissue": (0, 160, 130), "Hotspot": (255, 170, 0), "Mitosis": (0, 220, 0), "Atypical mitosis": (230, 0, 60)}


def outlines(mask: Mask) -> list[shapely.Geometry]:
    """One valid polygon or more for each piece of a mask, along the edges of its pixels."""
    contours, hierarchy = cv2.findContours(mask.array.astype(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = [np.resize(contour[:, 0], (max(4, len(contour)), 2)) + 0.5 for contour in contours]
    pieces: dict[int, list[Any]] = {}
    for index, parent in enumerate(hierarchy[0, :, 3].tolist() if contours else ()):
        pieces.setdefault(index if parent < 0 else parent, []).append(rings[index])
    # Contours run through the centres of pixels, and collapse to lines where a piece is one pixel wide.
    centres = shapely.make_valid([shapely.Polygon(shell, holes) for shell, *holes in pieces.values()])
    edges = shapely.simplify(shapely.buffer(centres, 0.5, cap_style="square", join_style="mitre"), 0.4)
    return list(shapely.set_precision(shapely.transform(edges, lambda points: points * mask.step), 0.125))


def write_qupath(
    path: Path,
    tissue: Mask,
    hotspot: tuple[float, float, float] | None,
    cells: CellTable,
    mpp: float,
    origin: tuple[int, int],
) -> None:
    """`hotspot` is x, y and radius. All is shifted by `origin`, as QuPath crops a slide to its scanned area."""

    def feature(geometry: shapely.Geometry, kind: str, name: str, **measurements: float) -> dict[str, Any]:
        shifted = shapely.transform(geometry, lambda points: (points - origin).round(3))
        properties = {"objectType": kind, "classification": {"name": name, "color": _COLOURS[name]}, "isLocked": True}
        return {
            "type": "Feature",
            "geometry": shifted.__geo_interface__,
            "properties": properties | {"measurements": measurements},
        }

    features = [feature(outline, "annotation", "Tissue") for outline in outlines(tissue)]
    if hotspot:
        features.append(feature(shapely.Point(hotspot[:2]).buffer(hotspot[2], quad_segs=32), "annotation", "Hotspot"))
    for x, y, score, atypical in zip(*(cells[name].tolist() for name in ("x", "y", "score", "atypical")), strict=True):
        outline = shapely.Point(x, y).buffer(CELL_RADIUS_UM / mpp, quad_segs=3)
        features.append(feature(outline, "detection", "Atypical mitosis" if atypical == 1 else "Mitosis", score=score))
    write_bytes(
        path, json.dumps({"type": "FeatureCollection", "metaphase_format": FORMAT, "features": features}).encode()
    )
