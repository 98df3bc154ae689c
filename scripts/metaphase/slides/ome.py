"""OME-TIFF, through tifffile."""

from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from metaphase.core.errors import SlideError
from metaphase.imaging.types import RGB, Array
from metaphase.slides.slide import Level, Slide, Undecodable, true_downsample
from metaphase.slides.tiff import check_complete, parsing, segment

MAX_SEGMENT_PIXELS = 128e6
_MICRONS = {"µm": 1, "μm": 1, "um": 1, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}


class _Level:
    """The first three channels of the first plane and time point."""

    def __init__(self, path: Path, file: Any, level: Any) -> None:
        outer = {axis: size for axis, size in level.sizes.items() if axis not in ("height", "width", "sample")}
        order = np.arange(len(level.pages)).reshape(list(outer.values()))
        chosen = np.atleast_1d(order[tuple(slice(3) if axis == "channel" else 0 for axis in outer)])
        self._pages, first = [level.pages[int(index)] for index in chosen], level.keyframe
        for page in self._pages:
            if page is None or page.parent is not file:
                raise SlideError(f"{path.name} keeps its channels in other files. Export it as one OME-TIFF.")
            check_complete(path, page)
        self.size = width, height = first.imagewidth, first.imagelength
        self.block = (first.tilewidth, first.tilelength) if first.is_tiled else (width, min(first.rowsperstrip, height))
        if self.block[0] * self.block[1] > MAX_SEGMENT_PIXELS:
            raise SlideError(f"{path.name} is stored in one piece, too large to read. Export it as a tiled OME-TIFF.")
        self._first, self._across, self._down = first, -(-width // self.block[0]), -(-height // self.block[1])

    def _channels(self, column: int, row: int) -> Array | None:
        planes = []
        for page in self._pages:
            for plane in range(self._first.samplesperpixel if self._first.planarconfig == 2 else 1):
                index = (plane * self._down + row) * self._across + column
                if not (data := segment(page, index)):
                    return None
                try:
                    planes.append(self._first.decode(data, index, jpegtables=page.jpegtables)[0][0])
                except (ValueError, RuntimeError) as error:
                    raise Undecodable from error
        return np.concatenate(planes, 2)

    def white(self) -> float:
        """Cameras put 10 to 14 bits into 16, and files seldom say how many. A sample of blocks shows it."""
        if self._first.dtype == np.uint8:
            return 255
        top = 0.0
        for index in np.unique(np.linspace(0, self._across * self._down - 1, 32).astype(int)).tolist():
            with suppress(Undecodable):
                if (channels := self._channels(index % self._across, index // self._across)) is not None:
                    top = max(top, float(channels.max()))
        return 1 if self._first.dtype.kind == "f" and top < 2 else 2 ** max(8, int(top).bit_length()) - 1

    def load(self, white: float, column: int, row: int) -> RGB | None:
        if (channels := self._channels(column, row)) is None:
            return None
        pixels = channels[..., :3] if channels.shape[2] >= 3 else channels[..., :1].repeat(3, 2)
        if pixels.dtype != np.uint8:
            pixels = np.rint(np.clip(pixels * (255 / white), 0, 255)).astype(np.uint8)
        if self._first.photometric == tifffile.PHOTOMETRIC.RGB and channels.shape[2] == 4:
            pixels = np.where(channels[..., 3:] == 0, np.uint8(255), pixels)
        return np.ascontiguousarray(pixels)


def open_ome(path: Path) -> Slide | None:
    """The largest image of an OME-TIFF, or None for another kind of file."""
    with ExitStack() as resources, parsing(path):
        try:
            file = resources.enter_context(tifffile.TiffFile(path))
        except tifffile.TiffFileError:
            return None
        if not file.is_ome:
            return None
        number = int(np.argmax([series.keyframe.imagewidth * series.keyframe.imagelength for series in file.series]))
        metadata = ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")[number].attrib
        stored = [_Level(path, file, level) for level in file.series[number].levels]
        white = stored[-1].white()
        levels = [
            Level(*level.size, true_downsample(stored[0].size, level.size), level.block, partial(level.load, white))
            for level in stored
        ]
        x, y = (
            float(metadata.get(f"PhysicalSize{axis}", 0))
            * _MICRONS.get(metadata.get(f"PhysicalSize{axis}Unit", "µm"), 0)
            for axis in "XY"
        )
        return Slide(path, "ome-tiff", levels, (x, y) if x and y else None, "OME-XML", resources=resources.pop_all())
