"""Running the pipeline over whole slides, to find the cells that are worth learning from."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from metaphase.cohort.naming import new_id
from metaphase.core import layout
from metaphase.core.errors import SlideError
from metaphase.core.files import digest, identity_of
from metaphase.core.settings import Settings
from metaphase.imaging.correction import Staining
from metaphase.imaging.pixels import Pixels
from metaphase.imaging.types import Array, Points
from metaphase.labels.slides import LabelledSlide
from metaphase.slides.opening import open_slide
from metaphase.stages.common import model_pixels, read_mask
from metaphase.stages.runner import run_stages
from metaphase.store.cells import points_of, read_cells
from metaphase.workflow.job import Job
from metaphase.workflow.records import read_record
from metaphase.workflow.stages import Searched, stage_params

log = logging.getLogger(__name__)
STAGES = "thumbnail", "tissue", "tiles", "candidates", "classify", "metrics"


@dataclass(frozen=True)
class MinedSlide:
    labels: LabelledSlide
    job: Job

    @property
    def staining(self) -> Staining:
        return Staining(**self.job[Searched].staining)

    def candidates(self) -> tuple[Points, Array, Array]:
        """Their places in level-0 pixels, the detector's scores, and their probabilities."""
        found, scores = (read_cells(self.job.folder / name) for name in (layout.CANDIDATES, layout.SCORES))
        return points_of(found), found["score"], scores["score"]

    def countable(self) -> tuple[Points, Array]:
        """The places and probabilities of the cells that some threshold would count."""
        scores = read_cells(self.job.folder / layout.SCORES)
        kept = (scores["merged"] == 0) & read_mask(self.job, layout.COUNTED).contains(points_of(scores))
        return points_of(scores)[kept], scores["score"][kept]

    @contextmanager
    def pixels(self, mpp: float) -> Iterator[tuple[Pixels, float]]:
        """Not yet corrected, and their downsample."""
        with open_slide(self.job.slide) as slide, ExitStack() as resources:
            yield model_pixels(self.job, slide, mpp, resources)


def _search(labels: LabelledSlide, path: Path, folder: Path, settings: Settings, threads: int) -> MinedSlide:
    """What `folder` holds from the same slide and settings is used again."""
    job, params = (
        Job(path, folder, settings, threads, identity_of([path]), given_mpp=labels.mpp, planned=STAGES),
        stage_params(settings),
    )
    keys, key = {}, digest([job.identity, labels.mpp])
    for name in STAGES:
        key = keys[name] = digest([key, params[name]])
    records = {name: read_record(folder / f"records/{name}.json") for name in STAGES}
    kept = {name: record for name, record in records.items() if record and record.key == keys[name]}
    job = run_stages(replace(job, earlier=kept))
    for name in job.earlier.keys() - kept.keys():
        replace(job.earlier[name], key=keys[name]).write(folder / f"records/{name}.json")
    return MinedSlide(labels, job)


def search(
    slides: list[tuple[LabelledSlide, Path]], folder: Path, settings: Settings, threads: int
) -> list[MinedSlide]:
    """Each gets its own folder in `folder`. One that cannot be counted is left out."""
    searched, taken = [], set[str]()
    for number, (labels, path) in enumerate(slides, 1):
        log.info("Searching %s, slide %d of %d", path.name, number, len(slides))
        try:
            slide = _search(labels, path, folder / new_id(labels.name, taken), settings, threads)
            if reason := slide.job.earlier["tissue"].reason:
                raise SlideError(reason)
            searched.append(slide)
        except SlideError as error:
            log.warning("Left out %s: %s", path.name, error)
    return searched
