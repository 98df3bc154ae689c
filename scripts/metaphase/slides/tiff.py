"""Levels read straight from the tiles or strips of a TIFF file."""

import logging
import os
import struct
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
import tifffile

from metaphase.core.errors import SlideError
from metaphase.imaging.types import RGB, Array
from metaphase.slides import codecs
from metaphase.slides.slide import Level, Slide, Undecodable, true_downsample

logging.getLogger("tifffile").setLevel(logging.CRITICAL)

MAX_SEGMENT_PIXELS = 128e6
_RGB, _YCBCR = 2, 6
_MICRONS = {"µm": 1, "μm": 1, "um": 1, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}


@contextmanager
def _parsing(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, IndexError, KeyError, struct.error, ElementTree.ParseError) as error:
        raise SlideError(f"{path.name} is a damaged TIFF file ({error}). Download or export it again.") from error


def _check_complete(path: Path, page: Any) -> None:
    end, size = int((np.array(page.dataoffsets) + np.array(page.databytecounts)).max()), path.stat().st_size
    if end > size:
        raise SlideError(f"{path.name} is cut short: it has {size:,} of at least {end:,} bytes. Download it again.")


def _segment(page: Any, index: int) -> bytes:
    return os.pread(page.parent.filehandle.fileno(), page.databytecounts[index], page.dataoffsets[index])


def _aperio_decoder(page: Any) -> codecs.Decoder | None:
    if page.samplesperpixel != 3 or page.bitspersample != 8 or page.planarconfig != 1:
        return None
    if page.compression == codecs.JPEG and page.photometric in (_RGB, _YCBCR):
        return codecs.jpeg_decoder(page.jpegtables, page.photometric == _RGB, (page.tilewidth, page.tilelength))
    if page.compression in (codecs.JPEG2000_YCBCR, codecs.JPEG2000_RGB):
        return codecs.jpeg2000_decoder(page.compression == codecs.JPEG2000_YCBCR)
    return None


def _aperio_tile(page: Any, decode: codecs.Decoder, reduction: int, column: int, row: int) -> RGB | None:
    data = _segment(page, row * -(-page.imagewidth // page.tilewidth) + column)
    if not data:
        return None
    try:
        tile = decode(data, reduction)
    except (ValueError, OSError, SyntaxError, IndexError, struct.error) as error:  # Decoders see bytes, never the disk.
        raise Undecodable from error
    if tile.shape != (page.tilelength // reduction, page.tilewidth // reduction, 3):
        raise Undecodable
    return tile


def aperio_levels(path: Path, resources: ExitStack) -> list[Level]:
    """Each stored level at full, half, quarter and eighth size. Empty if a codec is not covered."""
    levels = []
    with _parsing(path):
        pages = [page for page in resources.enter_context(tifffile.TiffFile(path)).pages if page.is_tiled]
        for page in pages:
            _check_complete(path, page)
            if (decode := _aperio_decoder(page)) is None:
                return []
            downsample = true_downsample(
                (pages[0].imagewidth, pages[0].imagelength), (page.imagewidth, page.imagelength)
            )
            for reduction in (1, 2, 4, 8):
                if page.tilewidth % reduction == 0 and page.tilelength % reduction == 0:
                    size = -(-page.imagewidth // reduction), -(-page.imagelength // reduction)
                    block = page.tilewidth // reduction, page.tilelength // reduction
                    levels.append(
                        Level(*size, downsample * reduction, block, partial(_aperio_tile, page, decode, reduction))
                    )
    return levels


def to_rgb(channels: Array, white: float) -> RGB:
    """Grey or colour of any depth as 8-bit RGB. Of more channels, the first three."""
    if channels.dtype != np.uint8:
        channels = np.rint(np.clip(channels * (255 / white), 0, 255)).astype(np.uint8)
    return np.ascontiguousarray(channels[..., :3] if channels.shape[2] >= 3 else channels[..., :1].repeat(3, 2))


def _ome_block(pages: list[Any], block: tuple[int, int], white: float, column: int, row: int) -> RGB | None:
    first = pages[0].keyframe
    across, down = -(-first.imagewidth // block[0]), -(-first.imagelength // block[1])
    planes = []
    for page in pages:
        for plane in range(first.samplesperpixel if first.planarconfig == 2 else 1):
            index = (plane * down + row) * across + column
            if not (data := _segment(page, index)):
                return None
            try:
                planes.append(first.decode(data, index, jpegtables=page.jpegtables)[0][0])
            except (ValueError, RuntimeError) as error:
                raise Undecodable from error
    channels = np.concatenate(planes, 2)
    pixels = to_rgb(channels, white)
    if first.photometric == _RGB and channels.shape[2] == 4:
        pixels[channels[..., 3] == 0] = 255
    return pixels


def open_ome(path: Path) -> Slide | None:
    """The largest image of an OME-TIFF at its first plane and time point, or None for another kind of file."""
    with ExitStack() as resources, _parsing(path):
        try:
            file = resources.enter_context(tifffile.TiffFile(path))
        except tifffile.TiffFileError:
            return None
        if not file.is_ome:
            return None
        number, series = max(
            enumerate(file.series), key=lambda item: item[1].keyframe.imagewidth * item[1].keyframe.imagelength
        )
        metadata = ElementTree.fromstring(file.ome_metadata).findall("{*}Image/{*}Pixels")[number].attrib
        white = (
            1 if series.dtype.kind == "f" else 2 ** int(metadata.get("SignificantBits", 8 * series.dtype.itemsize)) - 1
        )
        levels = []
        for level in series.levels:
            first = level.keyframe
            outer = {axis: size for axis, size in level.sizes.items() if axis not in ("height", "width", "sample")}
            order = np.arange(len(level.pages)).reshape(list(outer.values()))
            chosen = np.atleast_1d(order[tuple(slice(3) if axis == "channel" else 0 for axis in outer)])
            pages = [level.pages[int(index)] for index in chosen]
            for page in pages:
                if page is None or page.parent is not file:
                    raise SlideError(f"{path.name} keeps its channels in other files. Export it as one OME-TIFF.")
                _check_complete(path, page)
            size = first.imagewidth, first.imagelength
            block = (
                (first.tilewidth, first.tilelength) if first.is_tiled else (size[0], min(first.rowsperstrip, size[1]))
            )
            if block[0] * block[1] > MAX_SEGMENT_PIXELS:
                raise SlideError(
                    f"{path.name} is stored in one piece, too large to read. Export it as a tiled OME-TIFF."
                )
            downsample = true_downsample((series.keyframe.imagewidth, series.keyframe.imagelength), size)
            levels.append(Level(*size, downsample, block, partial(_ome_block, pages, block, white)))
        x, y = (
            float(metadata.get(f"PhysicalSize{axis}", 0))
            * _MICRONS.get(metadata.get(f"PhysicalSize{axis}Unit", "µm"), 0)
            for axis in "XY"
        )
        return Slide(path, "ome-tiff", levels, (x, y) if x and y else None, "OME-XML", resources=resources.pop_all())
