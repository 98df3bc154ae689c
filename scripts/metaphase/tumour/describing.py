"""Running the describer, or a user's tumour model, over the tissue."""

import numpy as np

from metaphase.imaging.exposure import Colour, exposed
from metaphase.imaging.mask import Mask
from metaphase.imaging.pixels import Pixels, crops_at, read_mirrored
from metaphase.imaging.types import Array
from metaphase.imaging.windows import windows
from metaphase.models.tumour import TumourModel

WINDOW_CELLS, OVERHEAD_CELLS = 24, 8
BATCH = 16


def describe(pixels: Pixels, tissue: Mask, glass: Colour, model: TumourModel) -> tuple[Array, Array]:
    """The columns and rows of the squares that touch tissue, and their values. `pixels` are at the model's scale."""
    card, side = model.card, model.card.cell_px
    touched = tissue.coverage(side)[: -(-pixels.height // side), : -(-pixels.width // side)] > 0
    cells = np.argwhere(touched)[:, ::-1]
    if card.kind == "tumour":
        parts = np.array_split((cells + 0.5) * side, max(1, len(cells) // BATCH))
        verdicts = [model.network.logits(crops_at(pixels, centres, side))[:, [card.tumour]] for centres in parts]
        return cells, np.concatenate(verdicts)
    found, values, margin = [], [], card.context_px // side
    for x, y, width, height in windows(touched, WINDOW_CELLS, margin, OVERHEAD_CELLS):
        box = (side * count for count in (x - margin, y - margin, width + 2 * margin, height + 2 * margin))
        grid = model.network.logits(exposed(read_mirrored(pixels, *box), glass)[None])[0]
        rows, columns = np.nonzero(touched[y : y + height, x : x + width])
        found.append(np.column_stack([columns + x, rows + y]))
        values.append(grid[:, rows + margin, columns + margin].T)
    return np.concatenate(found), np.concatenate(values)
