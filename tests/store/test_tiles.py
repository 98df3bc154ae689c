import fcntl
import pickle

import h5py
import numpy as np
import openslide
import pytest

import metaphase
from helpers import run_inline
from metaphase.core.errors import UsageError
from metaphase.demo.cohort import write_generated_slide


def region(slide, corner, side, size):
    with openslide.OpenSlide(slide) as handle:
        return np.asarray(
            handle.read_region(tuple(map(int, corner)), 0, (side, side)).convert("RGB").resize((size, size), 4)
        )


@pytest.mark.parametrize("storage", ["jpeg", "lossless", "coords"])
def test_tiles_are_the_slide_at_their_coordinates(put, slides, out, storage):
    slide = put("a")
    rows = run_inline(slides, out, "tiles", tiles__storage=storage)
    with metaphase.open_tiles(out / "slides/a/tiles.h5") as tiles:
        assert (len(tiles), tiles.mpp, tiles.synthetic) == (int(rows["a"]["n_tiles"]), 0.5, False)
        index = tiles.coords.tolist().index([512, 512])
        assert np.abs(tiles[index].astype(int) - region(slide, (512, 512), 512, 256)).mean() < 4
        assert np.array_equal(pickle.loads(pickle.dumps(tiles))[-1], list(tiles)[-1])


def test_coordinates_alone_refuse_another_slide(put, slides, out):
    put("a")
    run_inline(slides, out, "tiles", tiles__storage="coords")
    put("b", "a.svs")
    with pytest.raises(UsageError, match="gone or changed"):
        metaphase.open_tiles(out / "slides/a/tiles.h5")[0]


@pytest.mark.parametrize("mpp", [0.25, 0.2325, 0.499])
def test_clam_and_trident_read_the_same_level_0_pixels(slides, out, mpp):
    write_generated_slide(slides / "my slide.v2.svs", mpp=mpp)
    run_inline(slides, out, "tiles")

    def as_clam(attributes):
        assert attributes["patch_level"] == 0
        return attributes["patch_size"]

    def as_trident(attributes):
        return round(attributes["patch_size"] * attributes["level0_magnification"] / attributes["target_magnification"])

    own = out / "slides/my_slide.v2/tiles.h5"
    tiles = metaphase.open_tiles(own)
    clam, trident = (
        out / "exports/clam/patches/my slide.v2.h5",
        out / "exports/trident/20x_256px_0px_overlap/patches/my slide.v2_patches.h5",
    )
    for path, side_of in ((own, as_clam), (own, as_trident), (clam, as_clam), (trident, as_trident)):
        with h5py.File(path) as file:
            assert np.array_equal(file["coords"], tiles.coords)
            side = side_of(file["coords"].attrs)
        assert side == round(256 * tiles.mpp / mpp)
    index = len(tiles) // 2
    assert (
        np.abs(tiles[index].astype(int) - region(slides / "my slide.v2.svs", tiles.coords[index], side, 256)).mean() < 5
    )
    with h5py.File(trident) as file:
        assert file["coords"].attrs["patch_size"] == 256


def test_no_setting_of_the_tiles_changes_a_score(slides, tmp_path):
    write_generated_slide(slides / "a.svs", mpp=0.2325)
    changes = {}, {"size_px": 224}, {"size_px": 100}, {"size_px": 1024}, {"storage": "lossless"}, {"storage": "coords"}
    found = set()
    for number, tiles in enumerate((*changes, {"jpeg_quality": 30}, {"mpp": 1}, {"min_tissue": 0.9})):
        row = run_inline(slides, tmp_path / str(number), tiles=tiles)["a"]
        found.add((row["n_mitoses"], row["counted_mm2"], (tmp_path / f"{number}/slides/a/scores.csv").read_text()))
    assert [count for count, *_ in found] == ["6"]


def test_synthetic_tiles_are_seeded_marked_and_new(put, slides, tmp_path):
    put("a")
    made = []
    for number, seed in enumerate((0, 0, 1)):
        run_inline(slides, tmp_path / str(number), "synthetic", synthetic={"seed": seed, "count": 5, "generated": 2})
        synthetic = metaphase.open_tiles(tmp_path / f"{number}/slides/a/synthetic.h5")
        assert synthetic.synthetic
        made.append([tile.tobytes() for tile in synthetic])
    assert len(made[0]) == 7
    assert made[0] == made[1] != made[2]
    assert not set(made[0]) & {tile.tobytes() for tile in metaphase.open_tiles(tmp_path / "0/slides/a/tiles.h5")}


def test_tiles_open_while_another_process_holds_a_file_lock(put, slides, out):
    """A disk without locks refuses the same call that this lock would block."""
    put("b")
    run_inline(slides, out, "tiles")
    with (out / "slides/b/tiles.h5").open("rb") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        assert metaphase.open_tiles(out / "slides/b/tiles.h5")[0].shape == (256, 256, 3)
