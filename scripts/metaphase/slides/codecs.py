"""Decoding the tiles of Aperio files at a fraction of their size."""

import io
from collections.abc import Callable

import cv2
import numpy as np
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


def jpeg2000_decoder(is_ycbcr: bool) -> Decoder:
    """The compression code gives the colour space. The photometric tag says RGB for both."""
    from PIL.Jpeg2KImagePlugin import Jpeg2KImageFile

    def decode(data: bytes, reduction: int) -> RGB:
        size_at = data.find(b"\xff\x4f\xff\x51")
        # Pillow converts from YCbCr by itself if, and only if, the chroma is subsampled.
        subsampled = data[size_at + 46 : size_at + 48] != b"\x01\x01"
        style_at = data.find(b"\xff\x52\x00", size_at)
        levels = min(reduction.bit_length() - 1, data[style_at + 9])
        image = Jpeg2KImageFile(io.BytesIO(data))
        width, height = (side // reduction for side in image.size)
        image.reduce = levels
        image.load()
        pixels = np.asarray(image)
        if is_ycbcr and not subsampled:
            pixels = cv2.cvtColor(pixels[..., [0, 2, 1]], cv2.COLOR_YCrCb2RGB)
        if levels:
            # A wavelet's samples lie on the first pixel of each block, not at its centre.
            shift = 0.5 - 0.5 / 2**levels
            kernel = np.array([0, 1 - shift, shift], np.float32)
            pixels = cv2.sepFilter2D(pixels, -1, kernel, kernel, borderType=cv2.BORDER_REPLICATE)
        return pixels if pixels.shape[1] == width else cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)

    return decode
