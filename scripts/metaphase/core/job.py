"""What a stage is given."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from metaphase.core.records import Record
from metaphase.core.settings import Settings


@dataclass(frozen=True)
class Job:
    slide: Path
    folder: Path
    """Holds the files of earlier stages, and takes this one's."""
    settings: Settings
    threads: int = 1
    identity: str = ""
    given_mpp: float | None = None
    md5: str | None = None
    attachments: dict[str, list[Path]] = field(default_factory=dict)
    """The user's files for this slide: mask, regions and review."""
    earlier: dict[str, Record] = field(default_factory=dict)
    planned: Sequence[str] = ()
    """The stages of this run. A stage may do work ahead for them, but its results must not depend on them."""

    def __getitem__(self, name: str) -> Any:
        """A value or detail that an earlier stage recorded."""
        for record in reversed(self.earlier.values()):
            if name in (known := record.details | record.values):
                return known[name]
        raise KeyError(name)

    def has(self, file: str) -> bool:
        return any(file in record.files for record in self.earlier.values())

    @property
    def mpp(self) -> float:
        return float(self["exact_mpp"])
