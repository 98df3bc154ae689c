"""What each stage found out about a slide. The cohort tables are made from these records alone."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

from metaphase.core.errors import UsageError
from metaphase.core.files import write_bytes

FORMAT = 1
Status = Literal["ok", "no_tissue", "excluded", "failed", "missing"]


@dataclass
class Record:
    status: Status = "ok"
    reason: str = ""
    """Why the stages after this one have nothing to do. With status `ok`: why the slide is not counted."""
    flags: list[str] = field(default_factory=list)
    values: dict[str, Any] = field(default_factory=dict)
    """Columns of slides.csv."""
    details: dict[str, Any] = field(default_factory=dict)
    """For later stages."""
    files: list[str] = field(default_factory=list)
    key: str = ""
    """A hash of the slide and of all the settings and models that led here."""
    passed_on: bool = False
    """The stage did nothing, as an earlier one had stopped."""

    def write(self, path: Path) -> None:
        write_bytes(path, json.dumps({"format": FORMAT} | asdict(self), indent=1, allow_nan=False).encode())


def read_versioned(path: Path | str, newest: int) -> dict[str, Any] | None:
    """A stored JSON object without its `format`, or None if there is none."""
    try:
        with open(path, "rb") as file:  # noqa: PTH123 - called for every record of a cohort, where Path is slow
            content = json.load(file)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        raise UsageError(f"{path} is damaged ({error}). Restore it from a copy, or delete it.") from error
    if content.pop("format") > newest:
        raise UsageError(f"{path} was written by a newer Metaphase. Upgrade, or use another output folder.")
    return content


def read_record(path: Path | str) -> Record | None:
    content = read_versioned(path, FORMAT)
    return Record(**content) if content else None
