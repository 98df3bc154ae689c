"""Running one ONNX file."""

from pathlib import Path

import cv2
import numpy as np
import onnxruntime

from metaphase.core.errors import UsageError
from metaphase.core.files import checksum
from metaphase.imaging.types import RGB, Array
from metaphase.models.cards import FileCard, NetworkCard


def sigmoid(logits: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * logits)


def logit(probabilities: Array) -> Array:
    clipped = np.clip(probabilities, 1e-6, 1 - 1e-6)
    return np.log(clipped / (1 - clipped))


class Session:
    def __init__(self, card: FileCard, folder: Path, threads: int) -> None:
        self.path = folder / card.file
        if not self.path.is_file():
            raise UsageError(f"{self.path} does not exist. Set 'file' in its card, relative to the card.")
        if (actual := checksum(self.path)) != card.sha256.lower():
            raise UsageError(
                f"{self.path} is not the file that its card describes. If it is right, set sha256: {actual}"
            )
        options = onnxruntime.SessionOptions()
        # Left at 0, the runtime pins threads to cores that SLURM has not given it.
        options.intra_op_num_threads = threads
        options.inter_op_num_threads = 1
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        options.log_severity_level = 4
        try:
            self._session = onnxruntime.InferenceSession(self.path, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # The runtime's errors share no other base class.
            raise UsageError(f"ONNX Runtime cannot load {self.path}: {error}. Export the model again.") from error
        self._input = self._session.get_inputs()[0]
        self.output_names: list[str] = [output.name for output in self._session.get_outputs()]

    def call(self, given: Array) -> list[Array]:
        return self._session.run(None, {self._input.name: given})


class Network(Session):
    """One that takes images."""

    def __init__(self, card: NetworkCard, folder: Path, threads: int) -> None:
        super().__init__(card, folder, threads)
        self.card = card

    def run(self, images: RGB) -> list[Array]:
        """All outputs for a batch of N x H x W x 3 images. A model without a batch axis takes a batch of one."""
        if self._input.type == "tensor(uint8)":
            return self.call(np.ascontiguousarray(images))
        count, height, width, _ = images.shape
        batch = np.empty((count, 3, height, width), np.float32)
        for channel, plane in enumerate(cv2.split(images.reshape(count * height, width, 3))):
            np.subtract(plane.reshape(count, height, width), np.float32(self.card.mean[channel]), out=batch[:, channel])
            if self.card.std[channel] != 1:
                batch[:, channel] /= self.card.std[channel]
        return self.call(batch[0] if len(self._input.shape) == 3 else batch)

    def logits(self, images: RGB) -> Array:
        """The first output as the log-odds of each channel, with channels on axis 1."""
        if self._input.shape[0] == 1 and len(images) > 1:
            return np.concatenate([self.logits(image[None]) for image in images])
        output = self.run(images)[0]
        output = output[:, None] if output.ndim in (1, 3) else output
        if self.card.output == "softmax_logits":
            exponentials = np.exp(output.astype(np.float64) - output.max(1, keepdims=True))
            return logit(exponentials / exponentials.sum(1, keepdims=True))
        return logit(output) if self.card.output == "probabilities" else output
