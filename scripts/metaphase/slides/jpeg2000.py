"""Decoding a JPEG 2000 codestream at a fraction of its size. Markers are those of ITU-T T.800, annex A.

imagecodecs has the fastest build of OpenJPEG, but no option to reduce. So the header is changed to describe a smaller
image with fewer wavelet levels, and the decoder stops before the packets of the finer ones.
"""

import struct

import cv2
import imagecodecs
import numpy as np

from metaphase.imaging.types import RGB

_SIZE, _STYLE, _TILE, _DATA, _END = b"\xff\x51", b"\xff\x52", b"\xff\x90", b"\xff\x93", b"\xff\xd9"
_HARMLESS = {_SIZE, _STYLE, b"\xff\x5c", b"\xff\x5d", b"\xff\x64"}
"""With quantisation and comments. Any other marker may reorder the packets."""
_BY_LAYER, _BY_RESOLUTION = 0, (1, 2)
_TO_RGB = np.array([[1, 0, 1.402, -179.456], [1, -0.344136, -0.714136, 135.459], [1, 1.772, 0, -226.816]])


def _main_header(stream: bytes) -> tuple[list[tuple[bytes, bytes]], bytes]:
    """Its markers with their contents, and the rest of the stream."""
    segments, start = [], stream.index(b"\xff\x4f" + _SIZE) + 2
    while (marker := stream[start : start + 2]) != _TILE:
        end = start + 2 + struct.unpack_from(">H", stream, start + 2)[0]
        segments.append((marker, stream[start + 4 : end]))
        start = end
    return segments, stream[start:]


def _count_parts(rest: bytes) -> int:
    """Refuses a stream whose end is lost, from which OpenJPEG would decode noise without complaint."""
    start = count = 0
    while rest[start : start + 2] == _TILE:
        length = struct.unpack_from(">I", rest, start + 6)[0]
        start, count = start + length if length else rest.index(_END, start), count + 1
    if rest[start : start + 2] != _END:
        raise ValueError("no end marker")
    return count


def _spare_levels(header: dict[bytes, bytes], one_part: bool) -> int:
    """How many wavelet levels can be left out: all, if the stream is one plain tile that runs from coarse to fine."""
    width, height, x, y, tile_width, tile_height = struct.unpack_from(">6I", header[_SIZE], 2)
    order, layers, _, levels = struct.unpack_from(">BHBB", header[_STYLE], 1)
    plain = header.keys() <= _HARMLESS and one_part and x == y == 0 and tile_width >= width and tile_height >= height
    return levels if plain and (order in _BY_RESOLUTION or (order == _BY_LAYER and layers == 1)) else 0


def _without_levels(segments: list[tuple[bytes, bytes]], levels: int) -> bytes:
    header = b"\xff\x4f"
    for marker, content in segments:
        changed = bytearray(content)
        if marker == _SIZE:
            struct.pack_into(">6I", changed, 2, *(-(-n >> levels) for n in struct.unpack_from(">6I", content, 2)))
        elif marker == _STYLE:
            changed[5] -= levels
            del changed[11 + changed[5] :]  # Precinct sizes, if given, are one for each resolution.
        header += marker + (2 + len(changed)).to_bytes(2) + changed
    return header


def decode(is_ycbcr: bool, size: tuple[int, int], stream: bytes, reduction: int) -> RGB:
    """In an Aperio file the compression code gives the colour space. The photometric tag says RGB for both."""
    segments, rest = _main_header(stream)
    header = dict(segments)
    if struct.unpack_from(">2I", header[_SIZE], 2) != size:  # A damaged size could ask for any amount of memory.
        raise ValueError("not the size of a tile")
    width, height = (side // reduction for side in size)
    one_part = _count_parts(rest) == 1 and rest[12:14] == _DATA
    levels = min(reduction.bit_length() - 1, _spare_levels(header, one_part))
    pixels = imagecodecs.jpeg2k_decode(_without_levels(segments, levels) + rest, numthreads=1)
    if pixels.dtype != np.uint8 or pixels.shape[2:] != (3,):
        raise ValueError("not 8-bit colour")
    # imagecodecs converts from YCbCr by itself if, and only if, the chroma is subsampled.
    if is_ycbcr and header[_SIZE][40] == 1:
        pixels = cv2.transform(pixels, _TO_RGB)
    if levels:
        # A wavelet's samples lie on the first pixel of each block, not at its centre.
        weights = 0.5 + np.array([0.5, -0.5]) / 2**levels
        pixels = cv2.filter2D(pixels, -1, np.outer(weights, weights), anchor=(0, 0), borderType=cv2.BORDER_REPLICATE)
    return pixels if pixels.shape[1] == width else cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA)
