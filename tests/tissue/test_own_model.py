"""A user's own model, described by a card."""

import numpy as np
import pytest

from metaphase.core.errors import UsageError
from metaphase.models.tissue import check_tissue, load_tissue
from metaphase.tissue.segment import segment


@pytest.mark.parametrize("shape", [(5, 9), (512, 513), (897, 1300)])
@pytest.mark.parametrize("context_px", [0, 64])
def test_every_pixel_comes_from_its_place_in_a_tile(own_card, shape, context_px):
    image = np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8)
    (tissue,) = load_tissue(own_card(context_px=context_px), 1).probabilities(image)
    assert np.array_equal(tissue > 0.5, image[..., 1] <= 200)


def test_a_model_with_one_output_spoils_nothing(own_card, settings_with, marked):
    image, tissue, pen = marked
    check_tissue(own_card())
    found = segment(image, 25, settings_with(model=own_card()).tissue, 1)
    assert (found.tissue == tissue | pen).mean() > 0.99
    assert not found.spoiled.any()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"spoiled": 1}, "'spoiled' is channel 1, but the model has 1"),
        ({"spoiled": 0}, "different channels"),
        ({"context_px": 256}, "less than half"),
        ({"kind": "heatmap"}, "'kind' is 'heatmap'"),
        ({"paddding": "white"}, "Did you mean 'padding'"),
        ({"network": {"size_px": 256}}, "does not fit own.onnx"),
        ({"network": {"size_px": None}}, "does not fit own.onnx"),
        ({"network": {"output": "probabilities"}}, "outside 0 to 1"),
        ({"network": {"output": "softmax_logits"}}, "has one channel"),
        ({"network": {"sha256": "other"}}, "not the file that its card describes"),
    ],
)
def test_a_card_that_does_not_fit(own_card, changes, message):
    with pytest.raises(UsageError, match=message):
        check_tissue(own_card(**changes))


def test_the_model_in_place_of_its_card(own_card):
    with pytest.raises(UsageError, match="not its card"):
        check_tissue(own_card().with_suffix(".onnx"))
