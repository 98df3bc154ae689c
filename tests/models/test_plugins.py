"""Users' own models, each a real ONNX file that responds to dark spots."""

import numpy as np
import onnx
import pytest
import yaml
from onnx.parser import parse_model

from helpers import metaphase, settings
from metaphase.core.errors import UsageError
from metaphase.core.files import checksum
from metaphase.models.loading import check_classifier, check_detector
from metaphase.slides.plain import as_slide
from metaphase.stages.single import decide, score_whole_image
from metaphase.store.cells import points_of

HEATMAP = """(float[N,3,H,W] image) => (float[N,1,h,w] heat) {
    grey = ReduceMean<axes=[1]>(image)
    cells = AveragePool<kernel_shape=[4,4], strides=[4,4]>(grey)
    one = Constant<value=float {1}>()
    heat = Sub(one, cells)
}"""
# Like torchvision's Faster R-CNN, it takes one image: three boxes about its darkest pixel, one of another class.
BOXES = """(float[3,256,256] image) => (float[3,4] boxes, int64[3] labels, float[3] scores) {
    grey = ReduceMean<axes=[0]>(image)
    smooth = AveragePool<kernel_shape=[15], pads=[7,7]>(grey)
    by_column = ReduceMin<axes=[0,1], keepdims=0>(smooth)
    x = ArgMin<keepdims=1>(by_column)
    turned = Transpose<perm=[0,2,1]>(grey)
    smooth_turned = AveragePool<kernel_shape=[15], pads=[7,7]>(turned)
    by_row = ReduceMin<axes=[0,1], keepdims=0>(smooth_turned)
    y = ArgMin<keepdims=1>(by_row)
    whole = Concat<axis=0>(x, y, x, y)
    centre = Cast<to=1>(whole)
    sizes = Constant<value=float[3,4] {-50,-50,50,50, -30,-50,70,50, 10,10,60,60}>()
    boxes = Add(centre, sizes)
    labels = Constant<value=int64[3] {1, 1, 2}>()
    darkest = ReduceMin<keepdims=0>(grey)
    tops = Constant<value=float[3] {1, 0.9, 1}>()
    scores = Sub(tops, darkest)
}"""
CLASSIFIER = """(float[N,3,16,16] image) => (float[N,2] logits) {
    planes = ReduceMean<axes=[2,3], keepdims=0>(image)
    light = ReduceMean<axes=[1]>(planes)
    slopes = Constant<value=float[2] {5, -5}>()
    logits = Mul(light, slopes)
}"""
SPOTS = np.array([[104, 120], [408, 296]])


def write_card(folder, name, graph, card, **network):
    onnx.save(parse_model(f'<ir_version: 8, opset_import: ["" : 13]> g {graph}'), folder / f"{name}.onnx")
    network = {"file": f"{name}.onnx", "sha256": checksum(folder / f"{name}.onnx")} | network
    content = {"format": 1, "name": name, "mpp": 0.5, "threshold": 0.6} | card
    (folder / f"{name}.yaml").write_text(
        yaml.safe_dump(content | ({"ensemble": [network] * 2} if name == "classifier" else {"network": network}))
    )
    return folder / f"{name}.yaml"


def heatmap(folder, card=(), **network):
    return write_card(
        folder,
        "heat",
        HEATMAP,
        {"kind": "heatmap", "stride_px": 4} | dict(card),
        **{"output": "probabilities"} | network,
    )


def boxes(folder):
    return write_card(folder, "boxes", BOXES, {"kind": "boxes"}, size_px=256, mitosis=1)


def classifier(folder, **network):
    defaults = {"size_px": 16, "output": "softmax_logits", "mitosis": 1, "mean": [128] * 3, "std": [64] * 3}
    return write_card(folder, "classifier", CLASSIFIER, {"kind": "classifier", "mpp": 0.25}, **defaults | network)


@pytest.mark.parametrize("detector", [heatmap, boxes])
def test_each_kind_finds_the_spots(tmp_path, detector):
    y, x = np.mgrid[:768, :1024] / 2
    darkness = sum(np.exp(-((x - spot[0]) ** 2 + (y - spot[1]) ** 2) / 120) for spot in SPOTS)
    image = np.repeat((240 - 235 * darkness)[..., None], 3, 2).astype(np.uint8)
    own = settings(detector__model=detector(tmp_path), classifier__model=classifier(tmp_path))
    check_detector(own.detector.model)
    check_classifier(own.classifier.model)
    scores = score_whole_image(as_slide(image, tmp_path), 0.25, own, 1)
    assert points_of(scores) == pytest.approx(2 * SPOTS, abs=5)
    cells = decide(scores, own, 1)
    assert len(cells["x"]) == 2
    assert np.isnan(cells["atypical"]).all()


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda folder: heatmap(folder, {"stride_px": 8}), "'stride_px' is 8"),
        (lambda folder: heatmap(folder, nuclei=1), "'nuclei' is channel 1"),
        (lambda folder: heatmap(folder, std=[1, 1, 1]), "outside 0 to 1"),
        (lambda folder: heatmap(folder, {"kind": "boxes"}), "boxes and scores"),
        (lambda folder: heatmap(folder, {"treshold": 1}), "Did you mean 'threshold'"),
        (lambda folder: heatmap(folder, sha256="0"), "not the file that its card describes"),
        (lambda folder: classifier(folder, size_px=32), "does not fit classifier.onnx"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(tmp_path, make, cause):
    card = make(tmp_path)
    with pytest.raises(UsageError, match=cause):
        (check_classifier if card.stem == "classifier" else check_detector)(card)


def test_it_is_refused_before_any_job(tmp_path, originals, out):
    card = heatmap(tmp_path, {"stride_px": 8})
    assert "does not fit" in metaphase("run", originals, "-o", out, "--set", f"detector.model={card}", status=2)
    assert not out.exists()
