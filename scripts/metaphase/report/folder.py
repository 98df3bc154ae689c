"""Bringing the report's folder up to date, without touching what is."""

from collections.abc import Collection
from contextlib import suppress
from pathlib import Path


def prune(root: Path, names: Collection[str], wanted: Collection[Path]) -> None:
    """Remove unwanted files of these names from the folders in `root`, and the folders left empty.

    Other files stay: a review may have been saved here.
    """
    for folder in filter(Path.is_dir, root.glob("*")):
        for path in (folder / name for name in names):
            if path not in wanted:
                path.unlink(missing_ok=True)
        with suppress(OSError):
            folder.rmdir()
