"""Generated slides and a tiny network for the tests of the tissue mask."""

from pathlib import Path

import cv2
import numpy as np
import onnx
import pytest
import yaml
from onnx import TensorProto, helper, numpy_helper

from metaphase.core.files import checksum
from metaphase.core.settings import load_settings
from metaphase.demo.tissue import draw_tissue


@pytest.fixture(scope="session")
def settings_with():
    return lambda **tissue: load_settings(("the test", {"tissue": {"method": "model"} | tissue}))


@pytest.fixture(scope="session")
def reference():
    folder = Path(__file__).resolve().parents[3] / "shared/data"
    assert folder.is_dir(), f"These tests need the reference data in {folder}."
    return folder


@pytest.fixture(scope="session")
def on_glass():
    """Fills a mask with drawn tissue, as it looks in a thumbnail."""
    texture = cv2.resize(draw_tissue(1600, 1600, 0, 0)[0][400:1200, 400:1200], (50, 50), interpolation=cv2.INTER_AREA)

    def lay(mask):
        tissue = np.pad(texture, ((0, mask.shape[0]), (0, mask.shape[1]), (0, 0)), "symmetric")[50:, 50:]
        return np.where(mask[..., None], tissue, np.uint8(243))

    return lay


@pytest.fixture(scope="session")
def marked(on_glass):
    """A section at 25 µm/px with a stroke of blue pen across it and the glass: the image, tissue and pen."""
    tissue = cv2.ellipse(np.zeros((700, 1100), np.uint8), ((520, 340), (700, 420), 15), 1, -1) > 0
    stroke = cv2.line(np.zeros(tissue.shape, np.float32), (40, 620), (1050, 90), 1, 28)
    density = cv2.GaussianBlur(stroke, (0, 0), 1.5)[..., None] * (1.9, 1.2, 0.4)
    return (on_glass(tissue) * np.exp(-density)).astype(np.uint8), tissue, stroke > 0


@pytest.fixture
def pairs(tmp_path, marked):
    """Four images with their masks."""
    folder, (image, tissue, _) = tmp_path / "pairs", marked
    for name, array in (("images", image[..., ::-1]), ("masks", tissue * np.uint8(255))):
        (folder / name).mkdir(parents=True)
        for turns in range(4):
            cv2.imwrite(folder / name / f"slide {turns}.png", np.rot90(array, turns))
    return folder


@pytest.fixture
def own_card(tmp_path):
    """Writes a card, as for Conflux's model: 512 px of RGB over 255 in, logits out. Here, tissue is green below 200."""
    tensors = {"weight": np.float32([0, -255, 0]).reshape(1, 3, 1, 1), "bias": np.float32([200.5])}
    graph = helper.make_graph(
        [helper.make_node("Conv", ["image", *tensors], ["logits"])],
        "own",
        [helper.make_tensor_value_info("image", TensorProto.FLOAT, ["N", 3, 512, 512])],
        [helper.make_tensor_value_info("logits", TensorProto.FLOAT, ["N", 1, 512, 512])],
        [numpy_helper.from_array(value, name) for name, value in tensors.items()],
    )
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "own.onnx"
    )

    def write(network=(), **changes):
        file = {"file": "own.onnx", "sha256": checksum(tmp_path / "own.onnx"), "size_px": 512} | dict(network)
        card = {"format": 1, "kind": "tissue", "name": "Own", "mpp": 40, "threshold": 0.5, "network": file}
        (tmp_path / "own.yaml").write_text(yaml.safe_dump(card | changes))
        return tmp_path / "own.yaml"

    return write
