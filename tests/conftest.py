import shutil

import pytest
from hypothesis import settings

from metaphase.demo.cohort import write_generated_slide
from metaphase.demo.tissue import draw_tissue

settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def drawn():
    """Generated tissue at 0.5 µm/px, and its mitoses."""
    return draw_tissue(1000, 800, 6, seed=0)


@pytest.fixture(scope="session")
def originals(tmp_path_factory):
    """Three generated slides that no test may change: a.svs at 40x is the `drawn` tissue."""
    folder = tmp_path_factory.mktemp("originals")
    write_generated_slide(folder / "a.svs")
    write_generated_slide(folder / "b.svs", mitoses=3, seed=1, mpp=0.5)
    write_generated_slide(folder / "c.svs", mitoses=9, seed=2, mpp=0.5, codec="jpeg-ycbcr")
    return folder


@pytest.fixture
def slides(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def put(originals, slides):
    """Copies one of the originals into the slides folder."""

    def copy(letter, name=None):
        path = slides / (name or f"{letter}.svs")
        path.parent.mkdir(parents=True, exist_ok=True)
        return shutil.copyfile(originals / f"{letter}.svs", path)

    return copy
