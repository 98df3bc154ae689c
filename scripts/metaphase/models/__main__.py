"""Check that a card fits its model: python -m metaphase.models detector|classifier CARD."""

import sys
from pathlib import Path

from metaphase.core.errors import UsageError
from metaphase.models.loading import check_classifier, check_detector

if __name__ == "__main__":
    try:
        {"detector": check_detector, "classifier": check_classifier}[sys.argv[1]](Path(sys.argv[2]))
    except UsageError as error:
        sys.exit(str(error))
