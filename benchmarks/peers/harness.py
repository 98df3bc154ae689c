"""Times one tool: python with_TOOL.py masks|tiles VARIANT FIRST.json SECOND.json. Needs only numpy.

Imports, the loading of models and the first, tiny slide are the start-up. The second slide is the work.
"""

import json
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

MPP, TILE_PX, LEVEL0_PX = 0.5, 256, 512
MASK_RUNS = 3
"""A mask takes milliseconds, so the least of a few counts."""


def _check_tiles(tiles) -> str:
    """The mean colour shows that all tools gave the same pixels."""
    colours = []
    for tile in tiles:
        assert tile.shape == (TILE_PX, TILE_PX, 3), tile.shape
        colours.append(tile[::32, ::32].copy())
    return "tiles {}, mean colour {:.0f} {:.0f} {:.0f}".format(len(colours), *np.mean(colours, (0, 1, 2)))


def main(masks, tiles) -> None:
    """Both take a variant and a task. `masks` returns the share of tissue; `tiles` yields arrays, or returns a note."""
    if not sys.argv[1:]:
        return
    kind, variant, *files = sys.argv[1:]
    first, second = (SimpleNamespace(**json.loads(Path(file).read_text())) for file in files)

    def work(task) -> str:
        if kind == "masks":
            return f"tissue {masks(variant, task):.0%}"
        result = tiles(variant, task)
        return result if isinstance(result, str) else _check_tiles(result)

    work(first)
    clock = [time.process_time()]
    for _ in range(MASK_RUNS if kind == "masks" else 1):
        note = work(second)
        clock.append(time.process_time())
    Path("result.json").write_text(json.dumps({"cpu_s": clock[1], "work_s": np.diff(clock).min(), "note": note}))
