"""Users' files that belong to single slides: tissue masks and tumour regions."""

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from metaphase.cohort.entry import Entry
from metaphase.cohort.naming import stem
from metaphase.core.errors import UsageError
from metaphase.core.identity import identity_of

MASK_SUFFIXES = ".png", ".tif", ".tiff", ".jpg", ".jpeg"
REGION_SUFFIXES = (".geojson", ".json", *MASK_SUFFIXES)


def attach(entry: Entry, kind: str, path: Path) -> None:
    try:
        entry.attachments[kind] = {"files": [str(path)], "identity": identity_of([path])}
    except OSError as error:
        if not entry.reason:
            entry.hold("failed", f"its {kind} file {path} cannot be read ({error.strerror}). Check the path.")


def attach_folder(entries: Iterable[Entry], kind: str, folder: Path, suffixes: tuple[str, ...]) -> list[str]:
    """Give each slide the file that has its id or its name, unless it has one. Returns notices."""
    if not folder.exists():
        raise UsageError(f"{folder} does not exist. Give the folder of the {kind} files.")
    files = defaultdict(list)
    for path in sorted(folder.rglob("*")) if folder.is_dir() else [folder]:
        if path.suffix.lower() in suffixes and not path.name.startswith("."):
            files[stem(path.stem).casefold()].append(path)
    entries = [entry for entry in entries if entry.identity]
    ids, used = {entry.id.casefold() for entry in entries}, set()
    for entry in entries:
        own, name = entry.id.casefold(), stem(entry.name).casefold()
        # Of slides with one name, the file of that name belongs to the one that has it as its id.
        key = (
            own
            if own in files or name in ids
            else name
            if name in files or not name.startswith("tcga-")
            else name.split(".")[0]
        )
        matches = [folder] if folder.is_file() and len(entries) == 1 else files.get(key, [])
        used.update(matches)
        if len(matches) > 1:
            raise UsageError(f"{matches[0]} and {matches[1]} both belong to {entry.id}. Keep one.")
        if matches and kind not in entry.attachments:
            attach(entry, kind, matches[0])
    if not used:
        raise UsageError(
            f"No file in {folder} is named after a slide. Name each as its slide, "
            f"with one of the endings {', '.join(suffixes)}."
        )
    unused = [path for paths in files.values() for path in paths if path not in used]
    return [f"{len(unused)} {kind} files are named after no slide, such as {unused[0]}."] if unused else []
