"""Decoding the tiles of Aperio files at a fraction of their size."""

from collections.abc import Callable
from functools import partial

import simplejpeg

from metaphase.imaging.types import RGB

Decoder = Callable[[bytes, int], RGB]
"""Takes a tile and a reduction: 1, 2, 4 or 8."""
JPEG, JPEG2000_YCBCR, JPEG2000_RGB = 7, 33003, 33005
_START_OF_IMAGE, _JFIF, _ADOBE = b"\xff\xd8", b"\xff\xe0", b"\xff\xee"


def _without_colour_markers(stream: bytes) -> bytes:
    """The segments of a JPEG stream after its start marker."""
    start = len(_START_OF_IMAGE)
    while stream[start : start + 2] in (_JFIF, _ADOBE):
        start += 2 + int.from_bytes(stream[start + 2 : start + 4])
    return stream[start:]


def jpeg_decoder(tables: bytes | None, is_rgb: bool, size: tuple[int, int]) -> Decoder:
    """Only the TIFF tags say whether a tile is RGB or YCbCr. An Adobe marker tells the decoder, which would guess."""
    adobe = _ADOBE + b"\x00\x0eAdobe\x00\x64\x00\x00\x00\x00" + (b"\x00" if is_rgb else b"\x01")
    header = _START_OF_IMAGE + adobe + (_without_colour_markers(tables)[:-2] if tables else b"")

    def decode(data: bytes, reduction: int) -> RGB:
        stream = header + _without_colour_markers(data)
        return simplejpeg.decode_jpeg(
            stream, min_width=size[0] // reduction, min_height=size[1] // reduction, strict=True
        )

    return decode


def jpeg2000_decoder(is_ycbcr: bool, size: tuple[int, int]) -> Decoder:
    from metaphase.slides import jpeg2000

    return partial(jpeg2000.decode, is_ycbcr, size)
