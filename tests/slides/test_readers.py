from dataclasses import replace

import cv2
import numpy as np
import openslide
import pytest
import tifffile

from helpers import DATA, ROOT, write_tiff
from metaphase.demo.svs import write_svs
from metaphase.slides.opening import open_slide
from metaphase.slides.plane import Plane
from metaphase.slides.slide import true_downsample

CODECS = "jpeg-rgb", "jpeg-ycbcr", "jpeg2000-ycbcr", "jpeg2000-rgb"


def read(path, downsample=1):
    with open_slide(path) as slide:
        plane = Plane(slide, downsample)
        image = plane.read(0, 0, plane.width, plane.height)
        assert not slide.unreadable
        return image


def by_openslide(path):
    with openslide.OpenSlide(path) as slide:
        rgba = np.asarray(slide.read_region((0, 0), 0, slide.dimensions)).astype(float)
        ground = list(bytes.fromhex(slide.properties.get("openslide.background-color", "FFFFFF")))
    return np.rint(ground + (rgba[..., :3] - ground) * rgba[..., 3:] / 255).astype(np.uint8)


def difference(ours, theirs):
    """The mean absolute difference, and the shift in pixels by least squares."""
    ours, theirs = (image[: len(theirs), : theirs.shape[1]].astype(float) for image in (ours, theirs))
    slopes = np.column_stack([slope.ravel() for slope in np.gradient(theirs.mean(2))])
    shift = np.linalg.lstsq(slopes, (ours - theirs).mean(2).ravel())[0]
    return np.abs(ours - theirs).mean(), np.abs(shift).max()


def assert_reads_as_openslide(path):
    with open_slide(path) as slide:
        assert {1, 2, 4, 8} <= {level.downsample for level in slide.levels}, "not read directly"
    full = by_openslide(path)
    half = cv2.resize(
        full[: len(full) // 2 * 2, : full.shape[1] // 2 * 2], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA
    )
    (at_full, shift_full), (at_half, shift_half) = difference(read(path), full), difference(read(path, 2), half)
    print(
        f"{path.name}: {at_full:.2f} at full scale, {at_half:.2f} at half, shifts {shift_full:.3f} and {shift_half:.3f}"
    )
    assert at_full <= 1
    assert at_half <= 4
    assert max(shift_full, shift_half) < 0.1


@pytest.mark.parametrize("codec", CODECS)
def test_direct_reader_equals_openslide(tmp_path, drawn, codec):
    image = cv2.resize(drawn[0][200:600, 200:700], None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
    write_svs(tmp_path / "s.svs", image, 0.25, codec=codec)
    assert_reads_as_openslide(tmp_path / "s.svs")
    assert difference(by_openslide(tmp_path / "s.svs"), image)[0] < 4, "wrong colours"


def test_jpeg2000_with_subsampled_chroma_as_aperio_writes_it(tmp_path):
    tile = (ROOT / "tests/fixtures/generated-ycbcr-422.j2k").read_bytes()
    options = {"shape": (480, 480, 3), "dtype": "uint8", "tile": (240, 240), "compression": 33003}
    assert_reads_as_openslide(
        write_tiff(tmp_path / "s.svs", iter([tile] * 4), description="Aperio x|MPP = 0.25", **options)
    )


@pytest.mark.shared
@pytest.mark.parametrize("codec", CODECS)
def test_direct_reader_on_real_tissue(tmp_path, codec):
    image = cv2.imread(str(DATA / "mitosis/fields/brecahad/Case_1-01.jpg"), cv2.IMREAD_COLOR_RGB)
    write_svs(tmp_path / f"{codec}.svs", image, 0.25, codec=codec, tile_px=256)
    assert_reads_as_openslide(tmp_path / f"{codec}.svs")


@pytest.mark.shared
@pytest.mark.parametrize("name", ["CMU-1-Small-Region.svs", "tcga-cr-7395-01a-01-ts1.svs"])
def test_direct_reader_on_real_slides(name):
    assert_reads_as_openslide(DATA / "slides/aperio" / name)


@pytest.mark.shared
@pytest.mark.parametrize("folder", ["ndpi", "tiff", "dicom", "ome-tiff"])
def test_other_real_formats_equal_their_own_library(folder):
    paths = [path for path in (DATA / "slides" / folder).rglob("*") if path.is_file()]
    assert paths
    for path in paths:
        expected = tifffile.imread(path) if folder == "ome-tiff" else by_openslide(path)
        assert np.array_equal(read(path), expected), path


@pytest.mark.parametrize("layout", ["rgb", "planar", "channels", "strips", "16-bit", "12-bit"])
def test_ome_tiff_layouts(tmp_path, drawn, layout):
    image, path = drawn[0][:500, :700], tmp_path / "s.ome.tif"
    data, options = {
        "rgb": (image, {"photometric": "rgb", "byteorder": ">"}),
        "planar": (image.transpose(2, 0, 1), {"photometric": "rgb", "planarconfig": "separate"}),
        "channels": (image.transpose(2, 0, 1), {"photometric": "minisblack"}),
        "strips": (image, {"photometric": "rgb", "tile": None, "rowsperstrip": 64}),
        "12-bit": (np.rint(image * (4095 / 255)).astype(np.uint16), {"photometric": "rgb"}),
        "16-bit": (image.astype(np.uint16) * 257, {"photometric": "rgb"}),
    }[layout]
    scale = {"PhysicalSizeX": 250, "PhysicalSizeY": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeYUnit": "nm"}
    axes = {"axes": "CYX"} if layout == "channels" else {}
    tifffile.imwrite(path, data, **{"tile": (128, 128), "compression": "zlib", "metadata": scale | axes} | options)
    assert np.array_equal(read(path), image)
    with open_slide(path) as slide:
        assert slide.stated_mpp == (0.25, 0.25)


def test_a_downsample_of_16_0018_means_16():
    assert true_downsample((100_011, 80_009), (6250, 5000)) == 16
    assert true_downsample((1000, 1000), (400, 400)) == 2.5


@pytest.mark.parametrize("suffix", [".svs", ".tif"])
def test_reduced_levels_are_chosen_and_aligned_far_from_the_origin(tmp_path, suffix):
    image = np.full((259, 20_003, 3), 255, np.uint8)
    image[64:128, 19_840:19_904] = 0
    path = tmp_path / f"s{suffix}"
    if suffix == ".svs":
        write_svs(path, image, 0.25)
    else:
        write_tiff(path, image)
        write_tiff(
            path, cv2.resize(image[:256, :20_000], (5000, 64), interpolation=cv2.INTER_AREA), append=True, subfiletype=1
        )
    with open_slide(path) as slide:
        slide.levels[0] = replace(slide.levels[0], load=None)  # Reading it would fail.
        plane = Plane(slide, 4)
        dark = np.argwhere(plane.read(0, 0, plane.width, plane.height)[..., 0] < 128)
    assert ((dark.mean(0) + 0.5) * plane.downsample).tolist() == pytest.approx([96, 19_872], abs=2)


def test_resampled_pixels_do_not_depend_on_the_window(originals):
    with open_slide(originals / "a.svs") as slide:
        whole = Plane(slide, 2.15).read(0, 0, 900, 700)
        assert np.array_equal(Plane(slide, 2.15).read(413, 377, 300, 300), whole[377:677, 413:713])
