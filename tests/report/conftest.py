import shutil

import pytest

from report.cohorts import Cohort


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    cohort = Cohort(tmp_path_factory.mktemp("report") / "cohort")
    cohort.write()
    cohort.run()
    return cohort, cohort.root.rename(cohort.root.with_name("kept"))


@pytest.fixture
def cohort(first_run):
    """A finished run, which the test may change. It is put back where it was made, as its plan holds paths."""
    cohort, kept = first_run
    shutil.copytree(kept, cohort.root)
    yield cohort
    shutil.rmtree(cohort.root)
