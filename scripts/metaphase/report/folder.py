"""Bringing the report's folder up to date, without touching what is."""

import filecmp
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from metaphase.core.files import replacing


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
