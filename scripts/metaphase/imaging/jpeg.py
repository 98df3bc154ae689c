"""The JPEG coding of tiles.

Chroma is halved and restored without smoothing, so each 16 px block is coded on its own. Any two tilings on that
grid therefore give the same pixels, which is why tile size and storage cannot change a count.
"""

import numpy as np
import simplejpeg

from metaphase.imaging.types import RGB

BLOCK_PX = 16
ANALYSIS_QUALITY = 90
"""The models see every image at this quality, however its tiles are stored."""


def encode(image: RGB, quality: int = ANALYSIS_QUALITY) -> bytes:
    return simplejpeg.encode_jpeg(np.ascontiguousarray(image), quality, colorsubsampling="420", fastdct=False)


def decode(data: bytes | memoryview) -> RGB:
    return simplejpeg.decode_jpeg(data, fastupsample=True)


def round_trip(image: RGB, quality: int = ANALYSIS_QUALITY) -> RGB:
    return decode(encode(image, quality))
