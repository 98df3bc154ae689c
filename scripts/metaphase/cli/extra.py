"""What the commands that need torch do first."""

import importlib.util
import logging

from metaphase.core.errors import UsageError


def begin_training() -> None:
    if not all(map(importlib.util.find_spec, ("torch", "onnx", "sklearn"))):
        raise UsageError("This needs the train extra. In the checkout, run: pip install '.[train]'")
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%X", level=logging.ERROR)
    logging.getLogger("metaphase").setLevel(logging.INFO)
