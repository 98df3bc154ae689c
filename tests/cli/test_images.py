import cv2
import numpy as np

from helpers import cells_of, metaphase, read_csv, run_inline
from metaphase.imaging.matching import match
from metaphase.store.images import read_grey


def points(rows, file):
    return np.array([(row["x"], row["y"]) for row in rows if row["file"] == file], float)


def test_detect_on_images_and_slides(tmp_path, drawn, put, slides, out):
    cv2.imwrite(str(tmp_path / "a b.png"), drawn[0][..., ::-1])
    cv2.imwrite(str(tmp_path / "tiny.png"), drawn[0][:3, :2])
    (tmp_path / "bad.png").write_text("no")
    put("b")
    images = "./a b.png", "tiny.png", "bad.png", "none.png", "in/b.svs"
    said = metaphase("detect", *images, "--mpp", 0.5, "-o", "x/cells.csv", status=3, cwd=tmp_path)
    assert "3 images done, 2 failed" in said
    rows = read_csv(tmp_path / "x/cells.csv")
    assert list(rows[0]) == ["file", "x", "y", "score", "atypical"]
    assert {row["atypical"] for row in rows} <= {"0", "1"}
    assert sorted(match(drawn[1], points(rows, "./a b.png"), 0.5)) == list(range(6))
    run_inline(slides, out)
    assert np.array_equal(points(rows, "in/b.svs"), cells_of(out, "b"))


def test_a_plain_image_needs_its_scale(tmp_path, drawn):
    cv2.imwrite(str(tmp_path / "a.png"), drawn[0])
    assert "--mpp" in metaphase("detect", "a.png", "-o", "c.csv", status=2, cwd=tmp_path)
    assert "too coarse" in metaphase("detect", "a.png", "--mpp", 2, "-o", "c.csv", status=3, cwd=tmp_path)


def test_tissue_writes_masks_and_never_over_its_input(tmp_path, drawn, originals):
    cv2.imwrite(str(tmp_path / "t.v1.png"), drawn[0][::2, ::2, ::-1])
    metaphase("tissue", "t.v1.png", "--mpp", 25, "-o", "masks", cwd=tmp_path)
    metaphase("tissue", originals / "a.svs", "-o", "masks", cwd=tmp_path)
    mask = read_grey(tmp_path / "masks/t.v1.png")
    assert (mask.shape, mask[200, 250], mask[5, 5]) == ((400, 500), 255, 0)
    assert read_grey(tmp_path / "masks/a.png").shape == (800, 1000)
    assert "an input" in metaphase("tissue", "t.v1.png", "--mpp", 25, "-o", ".", status=2, cwd=tmp_path)
