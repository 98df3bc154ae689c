import json

import numpy as np
import pytest
import yaml

from helpers import ROOT, cells_of, metaphase, run_inline
from metaphase.demo.cohort import write_generated_slide
from metaphase.evaluation.labels import read_labels


def review(out, accept):
    """Decide every counted cell of a run."""
    slides = json.loads((out / "provenance.json").read_text())["slides"]
    lines = [
        f"{name},{x},{y},{'accept' if accept(i) else 'reject'}"
        for name in slides
        for i, (x, y) in enumerate(cells_of(out, name))
    ]
    (out / "reviews").mkdir()
    (out / "reviews/all.csv").write_text("\n".join(["slide,x,y,decision", *lines]))


def test_reviews_become_labelled_fields(put, slides, out):
    put("c")
    run_inline(slides, out)
    review(out, lambda index: index > 1)
    run_inline(slides, out)
    fields = read_labels(out, None, None)
    accepted = np.concatenate([field.mitoses + field.box[:2] for field in fields])
    assert sorted(accepted.round(1).tolist()) == sorted(cells_of(out, "c")[2:].tolist())
    assert sum(len(field.lookalikes) for field in fields) == 2


@pytest.mark.train
def test_models_trained_on_reviews_run_a_cohort(put, slides, out, tmp_path):
    put("a"), put("b"), put("c")
    run_inline(slides, out)
    review(out, lambda index: True)
    run_inline(slides, out)
    metaphase("train", out, "-o", tmp_path / "m", "--effort", 0.0005, "--prevalence", 50, "--cores", 1)
    assert (tmp_path / "m/student.onnx").read_bytes() != (ROOT / "resources/models/student.onnx").read_bytes()
    assert "atypical" not in yaml.safe_load((tmp_path / "m/classifier.yaml").read_text())["student"]
    assert "other labels or options" in metaphase("train", out, "-o", tmp_path / "m", "--seed", 1, status=2)
    rows = run_inline(
        slides, out, detector__model=tmp_path / "m/detector.yaml", classifier__model=tmp_path / "m/classifier.yaml"
    )
    assert sum(int(row["n_mitoses"]) for row in rows.values()) >= 6
    assert {row["n_atypical"] for row in rows.values()} == {""}


@pytest.mark.train
def test_a_midog_download_trains_from_scratch(tmp_path):
    images, notes = [], []
    for number in range(3):
        images.append({"id": number, "file_name": f"{number}.svs", "tumor_type": "generated"})
        for x, y in write_generated_slide(tmp_path / f"images/{number}.svs", seed=number, size_mm=(0.3, 0.3)).tolist():
            notes.append({"image_id": number, "category_id": 1, "bbox": [x - 25, y - 25, x + 25, y + 25]})
    (tmp_path / "MIDOG++.json").write_text(json.dumps({"images": images, "annotations": notes}))
    metaphase(
        "train",
        "MIDOG++.json",
        "--images",
        "images",
        "-o",
        "m",
        "--start",
        "scratch",
        "--effort",
        0.0005,
        "--cores",
        1,
        cwd=tmp_path,
    )
    assert yaml.safe_load((tmp_path / "m/classifier.yaml").read_text())["training_data"] == ["generated (2 images)"]


@pytest.mark.train
def test_a_stopped_training_resumes_to_the_same_weights_and_learns(tmp_path, monkeypatch):
    import torch

    from metaphase.evaluation.fields import Field
    from metaphase.training import detector, loop, networks
    from metaphase.training.images import load_images

    cells = write_generated_slide(tmp_path / "s.svs", mpp=0.5, size_mm=(0.3, 0.3))
    [image] = load_images([Field(tmp_path / "s.svs", 0.5, "", "", mitoses=cells)], tmp_path)

    def train(name, stop_after=None):
        task, steps = detector.DetectorTask([image]), iter(range(stop_after or 10**6))
        loss = task.loss
        task.loss = lambda *arguments: (next(steps), loss(*arguments))[1]
        torch.manual_seed(0)
        return loop.fit(networks.detector(), task, loop.Schedule(60, 5e-3, 0, "cpu"), tmp_path / name)

    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    torch.set_num_threads(1)
    with pytest.raises(StopIteration):
        train("stopped", 25)
    resumed, straight = train("stopped", 35), train("straight")
    assert all(map(torch.equal, resumed.state_dict().values(), straight.state_dict().values()))
    points, scores = detector.candidates_in(resumed, image, 0)
    assert np.hypot(*(cells - points[scores.argmax()]).T).min() < 10
