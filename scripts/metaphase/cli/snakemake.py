"""Snakemake, ending with the `metaphase run` that started it: python -m metaphase.cli.snakemake PARENT_PID ARGS."""

import os
import sys
from pathlib import Path

from metaphase.core.process import collect_seldom, die_with


def _find_a_cache() -> None:
    """Snakemake stops unless it can write to the user's cache, and in a container a user often has no home."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "snakemake").absolute()  # noqa: PTH111
    if not os.access(next(path for path in (cache, *cache.parents) if os.access(path, os.F_OK)), os.W_OK):
        os.environ["XDG_CACHE_HOME"] = str(Path(".snakemake/cache").absolute())


if __name__ == "__main__":
    collect_seldom()
    die_with(int(sys.argv.pop(1)))
    _find_a_cache()
    from snakemake.cli import main

    main(sys.argv[1:])
