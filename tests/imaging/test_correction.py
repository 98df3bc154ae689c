from dataclasses import replace

import cv2
import h5py
import numpy as np
import pytest

from helpers import read_csv, run_inline, write_tiff
from metaphase.imaging.correction import staining_of
from metaphase.imaging.exposure import glass_of
from metaphase.imaging.pixels import ArrayPixels
from metaphase.imaging.stain import restained


def staining(image):
    return staining_of(ArrayPixels(image), None, 0.5, glass_of(image, 0.5))


def difference(image, other):
    return np.abs(image.astype(int) - other)[200:600, 250:750].mean()


@pytest.mark.parametrize(("haematoxylin", "eosin"), [(0.5, 0.5), (1.5, 1.5), (0.6, 1), (1.4, 1), (1, 0.6), (1, 1.4)])
def test_another_stain_is_corrected_to_nearly_the_same_pixels(drawn, haematoxylin, eosin):
    image, changed = drawn[0], restained(drawn[0], haematoxylin, eosin)
    left = difference(staining(image).correct(image), staining(changed).correct(changed))
    assert left < difference(image, changed) / 3


@pytest.mark.parametrize("glass", [100, 150, 195, 205, 230])
def test_the_glass_sets_the_exposure_whatever_was_left_unscanned(drawn, glass):
    image, dim = drawn[0], cv2.convertScaleAbs(drawn[0], alpha=glass / 243)
    dim = np.pad(dim, ((0, 500), (0, 0), (0, 0)), constant_values=255)
    assert max(glass_of(dim, 0.5)) == pytest.approx(glass, abs=2)
    found = staining_of(ArrayPixels(dim[:800]), None, 0.5, glass_of(dim, 0.5))
    assert difference(staining(image).correct(image), found.correct(dim[:800])) < 3


def test_a_rim_of_ink_does_not_pass_for_the_nuclei(drawn):
    inked, rng = drawn[0].copy(), np.random.default_rng(0)
    for x, y in rng.integers((130, 260), (250, 510), (60, 2)).tolist():
        cv2.circle(inked, (x, y), 6, (8, 8, 8), -1)
    assert staining(inked).nuclei == pytest.approx(staining(drawn[0]).nuclei, rel=0.15)


def test_a_slide_is_measured_and_one_beyond_reach_gets_a_reason_and_no_count(drawn, slides, out):
    for name, strength in (("plain", 1), ("faded", 0.5), ("ghost", 0.09)):
        write_tiff(slides / f"{name}.tif", restained(drawn[0], strength, max(0.5, strength)), 0.5)
    write_tiff(slides / "dark.tif", cv2.convertScaleAbs(drawn[0], alpha=0.3), 0.5)
    rows = run_inline(slides, out)
    assert rows["plain"]["n_mitoses"] == rows["faded"]["n_mitoses"] == "6"
    assert float(rows["faded"]["haematoxylin_od"]) == pytest.approx(float(rows["plain"]["haematoxylin_od"]) / 2, 0.05)
    for name, cause in (("ghost", "too pale"), ("dark", "too dark")):
        assert (rows[name]["status"], rows[name]["n_mitoses"], cause in rows[name]["reason"]) == ("ok", "", True)
        assert "beyond_correction" in rows[name]["flags"]
        assert not (out / "slides" / name / "mitoses.csv").exists()


def test_every_counted_cell_has_a_stored_embedding(put, slides, out):
    put("b")
    run_inline(slides, out)
    scores = read_csv(out / "slides/b/scores.csv")
    with h5py.File(out / "slides/b/embeddings.h5") as file:
        rows, coords, embeddings = (file[name][:] for name in ("rows", "coords", "embeddings"))
        assert file.attrs["format"] == 1
    assert coords.tolist() == [[float(scores[row][axis]) for axis in "xy"] for row in rows]
    assert {(cell["x"], cell["y"]) for cell in read_csv(out / "slides/b/mitoses.csv")} <= {
        (scores[row]["x"], scores[row]["y"]) for row in rows
    }
    assert embeddings.shape == (len(rows), 96)
    assert len(np.unique(embeddings, axis=0)) == len(rows) >= 3


def test_cytoplasm_does_not_turn_orange_where_a_scanner_clips_green():
    image, rng = np.full((400, 400, 3), (170, 90, 120), np.uint8), np.random.default_rng(0)
    for x, y in rng.integers(20, 380, (120, 2)).tolist():
        cv2.circle(image, (x, y), 6, (100, 20, 130), -1)
    found = staining_of(ArrayPixels(image), None, 0.5, (243, 243, 243))
    _, green, blue = found.correct(image)[0, 0]
    assert blue > green
    _, green, blue = replace(found, eosin_blue=0).correct(image)[0, 0]
    assert blue < green
