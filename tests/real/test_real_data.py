"""Real slides and fields. Accuracy is not asserted on the `score` split, which is for reporting alone."""

import re
from collections import defaultdict

import cv2
import numpy as np
import pytest

from helpers import DATA, cells_of, metaphase, read_csv, rows_of, run_inline, settings
from metaphase.demo.svs import write_svs
from metaphase.evaluation.mitosis.outcomes import framed, outcome_of
from metaphase.evaluation.mitosis.scores import score_rows
from metaphase.evaluation.mitosis.slide_scores import best_nearby
from metaphase.imaging.matching import match
from metaphase.labels.reference import read_reference
from metaphase.labels.slides import slide_labels_in

pytestmark = pytest.mark.shared


def test_every_real_slide_gets_a_true_status(out):
    metaphase("run", DATA / "slides", "-o", out, status=3)
    rows = rows_of(out)
    expected = {
        "CMU-1-Small-Region": ("ok", ""),
        "OS-1-detail": ("ok", ""),
        "multi_frame_jpeg_camelyon_challenge_image": ("ok", "too coarse"),
        "test3-TRITC_2_560": ("ok", "not look like H&E"),
        "tcga-cr-7395-01a-01-ts1": ("failed", "no scale"),
        "CMU-1-Small-Region.jpeg": ("failed", "0.00499"),
        "boxes": ("failed", "352.78"),
        "valid_tiff": ("failed", "1000"),
        "no_dzi": ("no_tissue", "no tissue"),
        "boxes_0": ("no_tissue", "no tissue"),
        "sm_image": ("no_tissue", "no tissue"),
    }
    assert rows.keys() == expected.keys()
    for name, (status, words) in expected.items():
        assert (rows[name]["status"], words in rows[name]["reason"], bool(rows[name]["n_mitoses"])) == (
            status,
            True,
            not words,
        ), name


def test_the_breast_manifest_with_a_few_files_present(put, slides, out):
    manifest = DATA / "slides/gdc/gdc_manifest.2021-11-01_diagnostic_breast.txt"
    for line in manifest.read_text().splitlines()[1:4]:
        file_id, name, _, size, _ = line.split("\t")
        with put("b", f"{file_id}/{name}").open("r+b") as file:
            file.truncate(int(size))  # Sparse, and as long as the manifest says.
    metaphase("run", slides, "-o", out, "--manifest", manifest, status=3)
    statuses = [row["status"] for row in read_csv(out / "slides.csv")]
    assert (len(statuses), statuses.count("ok"), len(read_csv(out / "patients.csv"))) == (1134, 3, 1063)
    assert len((out / "download_again.txt").read_text().splitlines()) == 1 + 1131


def test_a_gdc_sample_sheet_is_accepted_as_it_is(slides, out):
    rows = run_inline(slides, out, samples=DATA / "slides/gdc/gdc_sample_sheet.2023-08-14.tsv").values()
    assert (len(rows), sum("normal_tissue" in row["flags"] for row in rows), len(read_csv(out / "patients.csv"))) == (
        1100,
        347,
        495,
    )


def test_a_slide_assembled_from_fields_gives_the_cells_of_the_fields(slides, out, tmp_path):
    """One slide for each case, since a slide is corrected for a single stain."""
    side, margin, cases, corners = 1024, 64, defaultdict(list), {}
    for field in read_reference(DATA, ("score",)):
        if field.domain == "midesec":
            cases[field.case].append(str(field.path))
    for number, files in enumerate(cases.values()):
        canvas = np.full((-(-len(files) // 3) * side + 600, 3 * side + 600, 3), 242, np.uint8)
        for index, file in enumerate(files):
            x, y = corners[file] = np.array([index % 3, index // 3]) * side + 301
            canvas[y : y + side, x : x + side] = cv2.imread(file, cv2.IMREAD_COLOR_RGB)
        write_svs(slides / f"s{number}.svs", canvas, 0.25, quality=80)
    run_inline(slides, out)
    metaphase("detect", *corners, "--mpp", 0.25, "-o", tmp_path / "fields.csv")

    def found(cells, others):
        inner = cells[(np.abs((cells - 301) % side - side / 2) < side / 2 - margin).all(1)]
        return match(inner, others, 0.25) >= 0

    pairs = []
    for number, files in enumerate(cases.values()):
        rows = [row for row in read_csv(tmp_path / "fields.csv") if row["file"] in files]
        in_fields = np.reshape([corners[row["file"]] + (float(row["x"]), float(row["y"])) for row in rows], (-1, 2))
        on_slide = cells_of(out, f"s{number}").reshape(-1, 2)
        pairs.append((found(in_fields, on_slide), found(on_slide, in_fields)))
    shares = [np.concatenate(own).mean() for own in zip(*pairs, strict=True)]
    print(f"in common: {shares[0]:.3f} of the fields' cells, {shares[1]:.3f} of the slide's")
    assert min(shares) >= 0.9


def test_the_shipped_models_meet_their_targets_on_val():
    outcomes = [outcome_of(*framed(field), settings(), 1) for field in read_reference(DATA, ("val",))]
    rows = {(row["domain"], row["stage"]): row for row in score_rows(outcomes)}
    assert rows["pooled crops", "detector"]["recall"] >= 0.95
    assert rows["pooled crops", "classifier"]["recall"] >= 0.8
    assert rows["pooled crops", "classifier"]["atypical_balanced_accuracy"] >= 0.8
    assert rows["brca_m2c", "classifier"]["detected_per_mm2"] <= 5
    assert rows["nuinsseg", "classifier"]["n_detected"] + rows["crc", "classifier"]["n_detected"] <= 2


def test_the_worst_hotspots_of_false_cells_in_the_atlas_stay_clear(out):
    """Each piece is where release 0.1.0 counted most on its slide."""
    rows, atlas = run_inline(DATA / "atlas/pieces", out), {slide.name: slide for slide in slide_labels_in(DATA)}
    found = {"mitoses": [], "others": []}
    for piece, row in rows.items():
        name, x, y = re.fullmatch(r"(.+)_x(\d+)_y(\d+)", piece).groups()
        cells, size = cells_of(out, piece), (int(row["width_px"]), int(row["height_px"]))
        assert not atlas[name].quiet or len(cells) <= 1, piece
        for kind, verdicts in found.items():
            points = getattr(atlas[name], kind) - (int(x), int(y))
            points = points[((points >= 0) & (points < size)).all(1)]
            verdicts += list(best_nearby(points, cells, np.ones(len(cells)), float(row["mpp"])))
    assert len(rows) == 4
    assert np.mean(found["mitoses"]) >= 0.9
    assert sum(found["others"]) <= 0.05 * len(found["others"])
