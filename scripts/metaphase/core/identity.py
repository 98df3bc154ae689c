"""An identity for a slide that survives copying and touching, and costs a megabyte of reading."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

BLOCKS = 16
BLOCK_BYTES = 2**16
WHOLE_BELOW_BYTES = 2**24


def identity_of(files: Sequence[Path]) -> str:
    """The sizes, and a hash of blocks spread from start to end. Small files are hashed whole."""
    hashed, total = hashlib.sha256(), 0
    for path in files:
        size = path.stat().st_size
        total += size
        with path.open("rb") as file:
            if size < WHOLE_BELOW_BYTES:
                hashed.update(file.read())
                continue
            for block in range(BLOCKS):
                file.seek(block * (size - BLOCK_BYTES) // (BLOCKS - 1))
                hashed.update(file.read(BLOCK_BYTES))
    return f"{total}-{hashed.hexdigest()[:20]}"
