import pickle
import subprocess
import sys

import numpy as np
import pytest

from metaphase import open_dataset, open_tiles
from metaphase.core.errors import UsageError
from metaphase.dataset import reader


def holds(dataset):
    return {f"{item['kind']} {item['slide_id']}" for item in dataset}


def test_items_carry_their_pixels_labels_and_label_maps(build, generate, out):
    maps = generate()
    build(dataset__tiles_per_slide=4)
    dataset = open_dataset(out / "dataset", "Training", label_maps=True)
    assert [item["kind"] for item in dataset] == (["real"] * 4 + ["augmented"] * 3 + ["generated"] * 2) * 2
    assert np.array_equal([item["label_map"] for item in dataset[-2:]], maps)
    first, tiles = dataset[np.int64(0)], open_tiles(out / "slides/a/tiles.h5")
    assert np.array_equal(first["image"], tiles[tiles.coords.tolist().index([first["x"], first["y"]])])
    assert (first["labels"], first["patient"], first["mpp"]) == ({"grade": "ga"}, "pa", 0.5)
    assert (first["label_map"] == 255).all()
    assert dataset.classes == {"grade": ["ga", "gb", "gc", "gd"]}
    assert holds(open_dataset(out, kinds="real")) == {"real a", "real b"}
    assert open_dataset(out, "test", transform=np.shape)[0]["image"] == (64, 64, 3)


def test_a_held_out_fold_gives_real_tiles_alone_and_bars_what_was_made_from_it(build, generate, out):
    generate("pb")
    contents = build("0 1 2 test")
    assert "while fold 1 is held out" in contents.warnings[0]
    for fold, (held, others) in enumerate([("a", "bc"), ("b", "ac"), ("c", "ab")]):
        kinds = ["real", "augmented"] + ["generated"] * (held != "b")
        assert holds(open_dataset(out, "val", fold=fold)) == {f"real {held}"}
        assert holds(open_dataset(out, "train", fold=fold)) == {f"{kind} {name}" for kind in kinds for name in others}
    assert holds(open_dataset(out, "test")) == holds(open_dataset(out, "test", fold=0)) == {"real d"}
    for options in ({}, {"fold": 3}):
        with pytest.raises(UsageError, match=r"folds \[0, 1, 2\]"):
            open_dataset(out, "train", **options)


def test_a_wrong_request_or_a_missing_shard_is_named(build, out):
    build()
    (out / "dataset/test.real.d.h5").unlink()
    for options, message in [
        ({"split": "all"}, "Give 'train'"),
        ({"fold": 0}, "no folds"),
        ({"kinds": ["synthetic"]}, "Choose among real"),
        ({"split": "test"}, r"test\.real\.d\.h5 is missing"),
    ]:
        with pytest.raises(UsageError, match=message):
            open_dataset(out, **options)


def test_a_moved_dataset_is_read_and_pickled_with_few_open_files(build, out, tmp_path, monkeypatch):
    build()
    expected = [item["image"] for item in open_dataset(out)]
    monkeypatch.setattr(reader, "MAX_OPEN_SHARDS", 2)
    with open_dataset((out / "dataset").rename(tmp_path / "moved")) as dataset:
        assert np.array_equal([item["image"] for item in dataset], expected)
        assert len(dataset._open) == 2
        assert np.array_equal(pickle.loads(pickle.dumps(dataset))[0]["image"], expected[0])


def test_reading_imports_no_torch(build, out):
    build()
    code = "import sys, metaphase; metaphase.open_dataset(sys.argv[1])[0]; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code, out]).returncode == 0


@pytest.mark.train
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_the_workers_of_a_data_loader_give_every_tile_once(build, generate, out, start):
    from torch.utils.data import DataLoader

    generate()
    build()
    dataset = open_dataset(out, label_maps=True)
    items = list(dataset)  # The workers then inherit open files.
    batches = list(DataLoader(dataset, batch_size=5, num_workers=2, multiprocessing_context=start))
    for name in ("image", "label_map"):
        assert np.array_equal(np.concatenate([batch[name].numpy() for batch in batches]), [i[name] for i in items])
    assert [grade for batch in batches for grade in batch["labels"]["grade"]] == [i["labels"]["grade"] for i in items]
