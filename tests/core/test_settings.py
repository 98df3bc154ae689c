import pytest

from helpers import settings
from metaphase.core.errors import UsageError
from metaphase.core.settings import load_settings, parse_assignments, read_config


@pytest.mark.parametrize(
    ("assignment", "expected"),
    [
        ("tiles.size=512", "unknown key 'tiles.size'. Did you mean 'tiles.size_px'"),
        ("clasifier.threshold=0.5", "Did you mean 'classifier.threshold'"),
        ("hotspot_mm2=3", "Did you mean 'counting.hotspot_mm2'"),
        ("tiles.storage=jpg", "'tiles.storage' is 'jpg'.*Did you mean 'jpeg'"),
        ("classifier.threshold=1.5", "'classifier.threshold' is '1.5'.*less than or equal to 1"),
        ("tiles.size_px=1,024", "'tiles.size_px'"),
        ("tiles.mpp=nan", "'tiles.mpp'"),
        ("tiles", "KEY=VALUE"),
    ],
)
def test_a_wrong_setting_is_named(assignment, expected):
    with pytest.raises(UsageError, match=expected):
        load_settings(*parse_assignments([assignment]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_config_as_people_type_it(tmp_path, encoding):
    text = "# µm\r\nTiles:\r\n\tSize-px: '512'\r\n\tstorage: JPEG\r\n\tmpp: 0,25\r\n\tkeep: No\r\ndetector:\r\n"
    (tmp_path / "c.yaml").write_bytes(text.encode(encoding))
    assert load_settings(read_config(tmp_path / "c.yaml")) == settings(
        tiles__size_px=512, tiles__mpp=0.25, tiles__keep=False
    )


def test_a_key_given_twice_is_refused(tmp_path):
    (tmp_path / "c.yaml").write_text("tiles:\n  size_px: 512\ntiles:\n  keep: false\n")
    with pytest.raises(UsageError, match="'tiles' is given twice"):
        read_config(tmp_path / "c.yaml")
