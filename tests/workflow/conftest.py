import shutil

import pytest

from helpers import metaphase


@pytest.fixture(scope="session")
def first_run(originals, tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    (folder / "in").mkdir()
    for name in ("a.svs", "b.svs"):
        shutil.copy(originals / name, folder / "in")
    metaphase("run", folder / "in", "-o", folder / "out", "--cores", 2)
    return folder


@pytest.fixture
def finished(first_run, slides, out):
    """A copy of a finished run of a.svs and b.svs, in `slides` and `out`."""
    shutil.copytree(first_run / "in", slides, dirs_exist_ok=True)
    shutil.copytree(first_run / "out", out)
