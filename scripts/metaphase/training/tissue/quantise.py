"""Static int8, and whether it is worth using."""

import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quant_pre_process, quantize_static

from metaphase.core.files import replacing
from metaphase.imaging.types import RGB, Array
from metaphase.models.network import Network
from metaphase.training.networks import INPUT_MEAN

ROUNDED = "blocks.2", "up8", "up4", "up2", "head"
"""The early layers stay in float32. Rounding them costs over 0.1 of IoU, for pale tissue is a few levels from glass."""
TIMED_RUNS = 15


class _Batches(CalibrationDataReader):
    def __init__(self, images: RGB) -> None:
        self._images = iter(images)

    def get_next(self) -> dict[str, Array] | None:
        image = next(self._images, None)
        return None if image is None else {"image": image.transpose(2, 0, 1)[None].astype(np.float32) - INPUT_MEAN}


def quantise(source: Path, target: Path, images: RGB) -> None:
    with tempfile.TemporaryDirectory() as scratch, replacing(target) as temporary:
        folded = Path(scratch) / "folded.onnx"
        quant_pre_process(source, folded, skip_symbolic_shape=True)
        kept = [node.name for node in onnx.load(folded).graph.node if not any(part in node.name for part in ROUNDED)]
        quantize_static(
            folded, temporary, _Batches(images), QuantFormat.QOperator, per_channel=True, reduce_range=True,
            activation_type=QuantType.QUInt8, weight_type=QuantType.QInt8, nodes_to_exclude=kept,
        )  # fmt: skip


def tile_seconds(networks: list[Network], side: int) -> list[float]:
    """The least CPU time of each for one tile, taking turns so that other load falls on all alike."""
    tile = np.random.default_rng(0).integers(0, 256, (1, side, side, 3), np.uint8)
    times = np.empty((TIMED_RUNS, len(networks)))
    for run, number in np.ndindex(times.shape):
        started = time.process_time()
        networks[number].run(tile)
        times[run, number] = time.process_time() - started
    return times.min(0).tolist()
