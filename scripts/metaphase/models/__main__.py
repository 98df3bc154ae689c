"""Check that a card fits its model: python -m metaphase.models detector|classifier|tissue CARD."""

import sys
from pathlib import Path

from metaphase.core.errors import UsageError
from metaphase.models.loading import check_classifier, check_detector
from metaphase.models.tissue import check_tissue

if __name__ == "__main__":
    try:
        {"detector": check_detector, "classifier": check_classifier, "tissue": check_tissue}[sys.argv[1]](
            Path(sys.argv[2])
        )
    except UsageError as error:
        sys.exit(str(error))
