"""Names for the arrays that pass between modules."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
RGB: TypeAlias = NDArray[np.uint8]
"""Height x width x 3."""
Points: TypeAlias = NDArray[Any]
"""N x 2, as x and y. The centre of the top-left pixel is (0.5, 0.5)."""
