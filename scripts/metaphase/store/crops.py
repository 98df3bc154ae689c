"""The candidates' crops, handed from the detector's job to the classifier's, which then decodes no tile again.

The file is a cache. Without it, or for a candidate that it lacks, the same pixels are cut from the tiles.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from metaphase.core.files import digest, replacing
from metaphase.imaging.types import RGB, Points

FORMAT = 1
MAX_BYTES = 2**30
_BATCH = 64


def _record(size_px: int) -> np.dtype[np.void]:
    return np.dtype([("point", "<f8", 2), ("crop", np.uint8, (size_px, size_px, 3))])


def _header(source: object, size_px: int) -> bytes:
    return f"{FORMAT} {digest([source, size_px])}\n".encode()


@contextmanager
def writing_crops(path: Path, source: object, size_px: int) -> Iterator[Callable[[Points, RGB], None]]:
    """Yields a function that adds crops with their centres. `source` is whatever decides the pixels."""
    with replacing(path) as temporary, temporary.open("wb") as file:

        def add(points: Points, crops: RGB) -> None:
            records = np.empty(len(points), _record(size_px))
            records["point"], records["crop"] = points, crops
            if file.tell() + records.nbytes <= MAX_BYTES:
                file.write(records.data)

        file.write(_header(source, size_px))
        yield add


def read_crops(path: Path, source: object, size_px: int) -> Iterator[tuple[Points, RGB]]:
    """Centres and crops, a few at a time. None, if the file is absent or was made from other pixels."""
    header = _header(source, size_px)
    with suppress(FileNotFoundError), path.open("rb") as file:
        if file.read(len(header)) == header:
            while len(records := np.fromfile(file, _record(size_px), _BATCH)):
                yield records["point"], records["crop"]
