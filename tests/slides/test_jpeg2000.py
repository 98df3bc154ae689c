import io
import struct

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from metaphase.slides import jpeg2000

SIZE = 240, 160
LAYERS = {"quality_layers": [40, 10, 3]}


def encoded(image, **options):
    file = io.BytesIO()
    Image.fromarray(image).save(file, "JPEG2000", no_jp2=True, **{"irreversible": True, "mct": 1} | options)
    return file.getvalue()


@pytest.fixture
def tile(drawn):
    return drawn[0][300:460, 400:640]


@pytest.mark.parametrize("reduction", [1, 2, 4, 8])
@pytest.mark.parametrize(
    ("options", "most_reduced"),
    [
        ({}, 8),
        ({"irreversible": False, "mct": 0}, 8),
        ({"progression": "RLCP"} | LAYERS, 8),
        ({"progression": "RPCL", "precinct_size": (128, 128)} | LAYERS, 8),
        ({"num_resolutions": 2}, 2),
        ({"progression": "LRCP"} | LAYERS, 1),
        ({"progression": "CPRL"}, 1),
        ({"progression": "PCRL"}, 1),
        ({"tile_size": (100, 100)}, 1),
        ({"plt": True}, 1),
    ],
)
def test_any_codestream_is_reduced_as_openjpeg_itself_reduces_it(tile, monkeypatch, options, most_reduced, reduction):
    decode, decoded = imagecodecs.jpeg2k_decode, []
    monkeypatch.setattr(imagecodecs, "jpeg2k_decode", lambda *a, **k: decoded.append(decode(*a, **k)) or decoded[0])
    stream = encoded(tile, **options)
    assert jpeg2000.decode(False, SIZE, stream, reduction).shape == (160 // reduction, 240 // reduction, 3)
    by_pillow = Image.open(io.BytesIO(stream))
    by_pillow.reduce = min(reduction, most_reduced).bit_length() - 1
    by_pillow.load()
    assert np.abs(decoded[0] - np.asarray(by_pillow, int)).max() <= 1


@pytest.mark.parametrize("share", [0.001, 0.01, 0.2, 0.9])
def test_a_stream_that_is_cut_short_is_refused(tile, share):
    stream = encoded(tile)
    with pytest.raises((ValueError, RuntimeError, struct.error)):
        jpeg2000.decode(False, SIZE, stream[: round(share * len(stream))], 2)


@pytest.mark.parametrize("options", [{}, {"tile_size": (100, 100)}])
def test_an_overwritten_end_is_refused_but_padding_is_not(tile, options):
    stream = encoded(tile, **options)
    assert np.array_equal(*(jpeg2000.decode(False, SIZE, stream + padding, 2) for padding in (b"", bytes(7))))
    with pytest.raises(ValueError, match="no end marker"):
        jpeg2000.decode(False, SIZE, stream[:-500] + bytes(500), 2)


def test_a_damaged_size_is_refused_before_any_decoding(tile):
    stream = bytearray(encoded(tile))
    struct.pack_into(">2I", stream, 8, 10**6, 10**6)
    with pytest.raises(ValueError, match="size of a tile"):
        jpeg2000.decode(False, SIZE, bytes(stream), 2)
