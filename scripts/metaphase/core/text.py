"""Text files that users write."""

from pathlib import Path

import charset_normalizer

from metaphase.core.errors import UsageError

MAX_BYTES = 100 * 2**20


def read_text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UsageError(f"{path} is larger than {MAX_BYTES >> 20} MB. Check that it is the right file.")
        content = path.read_bytes()
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}. Check the path.") from error
    text = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if text is None or "\0" in str(text):
        raise UsageError(f"{path} is not a text file. Save it as UTF-8 text (from a spreadsheet, as CSV).")
    return str(text)
