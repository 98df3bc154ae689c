"""The commands of the manual are run as written, or at least parsed where they need hours or a cluster."""

import hashlib
import json
import re
import shlex
import shutil

import pytest
import typer
from PIL import Image

from helpers import ROOT, metaphase, read_csv, rows_of, snakemake, tables
from metaphase.cli.app import app
from metaphase.demo.cohort import write_generated_slide

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language="sh"):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", page.read_text(), re.S | re.M)


def commands(page, program="metaphase"):
    lines = "".join(blocks(page)).replace("\\\n", " ").splitlines()
    return [words[1:] for line in lines if (words := shlex.split(line, comments=True))[:1] == [program]]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_commands_parse_and_links_lead_somewhere(page):
    group = typer.main.get_command(app)
    for name, *words in commands(page):
        assert group.commands[name].make_context(name, words[: words.index("--")] if "--" in words else words).params
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in headings]


def geojson(path, kind, coordinates, name):
    feature = {"type": "Feature", "geometry": {"type": kind, "coordinates": coordinates}}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(feature | {"properties": {"classification": {"name": name}}}))


@pytest.fixture
def study(tmp_path, monkeypatch, drawn):
    """The files that the manual names."""
    monkeypatch.chdir(tmp_path)
    manifest, name = ["id\tfilename\tmd5\tsize\tstate"], "TCGA-ZZ-0001-01Z-00-DX1.A"
    write_generated_slide(slide := tmp_path / f"downloads/1/{name}.svs", size_mm=(1.5, 1.5), mitoses=40, mpp=0.5)
    manifest.append(f"1\t{slide.name}\t{hashlib.md5(slide.read_bytes()).hexdigest()}\t{slide.stat().st_size}\treleased")
    (tmp_path / "gdc_manifest.txt").write_text("\n".join(manifest))
    (tmp_path / "clinical.csv").write_text("bcr_patient_barcode,OS\nTCGA-ZZ-0001,1\n")
    (tmp_path / "sheet.csv").write_text(f"slide,grade\n{slide.name},2\n")
    (tmp_path / "mine.yaml").write_text(blocks(ROOT / "docs/settings.md", "yaml")[0])
    geojson(
        tmp_path / f"regions/{name}.geojson", "Polygon", [[[0, 0], [2500, 0], [2500, 2500], [0, 2500], [0, 0]]], "Tumor"
    )
    shutil.copy(slide, "slide.svs")
    shutil.copy(ROOT / "resources/sketches/generated-000.png", "sketch.png")
    for image in ("field.png", "thumbnail.jpg"):
        Image.fromarray(drawn[0]).save(image)
    return tmp_path


@pytest.mark.slow
def test_the_study_runs_as_written(study):
    for words in commands(ROOT / "docs/study.md"):
        metaphase(*words)
        for field in study.glob("fields/*.tif*") if words[0] == "fields" else ():
            geojson(field.with_suffix(".geojson"), "Point", [99, 99], "mitosis")
    (patient,) = read_csv(study / "out/patients.csv")
    assert (patient["OS"], int(patient["n_mitoses"]) > 10) == ("1", True)
    assert tables(study / "repeated") == tables(study / "out")
    assert read_csv(study / "validation/scores.csv")
    assert read_csv(study / "out/dataset/index.csv")


@pytest.mark.slow
def test_the_other_pages_run_as_written(study):
    for page in (page for page in PAGES if page.stem in ("README", "settings", "datasets", "synthesis", "tissue")):
        for words in commands(page):
            if words[0] in ("run", "status", "detect", "tissue", "synth") and not re.search("slurm|model=", str(words)):
                metaphase(*(word.replace("SLIDES", "downloads").replace("OUT", page.stem) for word in words))
    (words,) = commands(ROOT / "README.md", "snakemake")
    assert (
        snakemake(
            *(w.replace("SLIDES", f"{study}/downloads").replace("OUT", f"{study}/bare") for w in words)
        ).returncode
        == 0
    )
    assert [row["status"] for out in ("README", "bare") for row in rows_of(study / out).values()] == ["ok", "ok"]
    assert all((study / name).exists() for name in ("cells.csv", "masks/slide.png", "generated/sketch.labels.png"))
