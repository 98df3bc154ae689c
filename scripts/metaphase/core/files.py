"""Writing files whole or not at all, and recognising them again."""

import filecmp
import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def _unfinished(path: Path) -> Path:
    return path.with_name(f".{path.name}.part")


def discard(path: Path) -> None:
    """Remove a file, and what a killed writer left of it."""
    path.unlink(missing_ok=True)
    _unfinished(path).unlink(missing_ok=True)


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the place of `path` once it is complete and on disk.

    The name is fixed, so the next attempt overwrites what a killed one left. Each path has one writer.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = _unfinished(path)
    try:
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def write_bytes(path: Path, content: bytes) -> None:
    with replacing(path) as temporary:
        temporary.write_bytes(content)


def write_if_changed(path: Path, text: str) -> None:
    """Write `text`, but leave a file that already holds it alone, with its date."""
    content = text.encode(errors="backslashreplace")
    if not (path.exists() and path.read_bytes() == content):
        write_bytes(path, content)


def write_json(path: Path, value: Any) -> None:
    write_if_changed(path, json.dumps(value, indent=1, allow_nan=False) + "\n")


def share(source: Path, target: Path) -> None:
    """A hard link, or a copy where the disk has none."""
    if target.exists() and (target.samefile(source) or filecmp.cmp(source, target)):
        return
    with replacing(target) as temporary:
        temporary.unlink(missing_ok=True)
        try:
            temporary.hardlink_to(source)
        except OSError:
            shutil.copy2(source, temporary)


def stamp(path: Path) -> str:
    """Size and date, by which a file that is as it was written need not be read again. Empty if it is gone."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return ""
    return f"{status.st_size}-{status.st_mtime_ns}"


def checksum(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False)).hexdigest()


def digest(value: Any) -> str:
    """A short hash of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
