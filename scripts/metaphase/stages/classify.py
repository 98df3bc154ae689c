"""Score every candidate. The threshold comes later, so changing it needs neither the slide nor a model."""

from contextlib import ExitStack

from metaphase.core import layout
from metaphase.core.job import Job
from metaphase.core.pipeline import classifier_card
from metaphase.core.records import Record
from metaphase.mitosis.filtering import score_candidates
from metaphase.models.loading import load_classifier
from metaphase.slides.opening import open_slide
from metaphase.stages.common import model_pixels, pixel_source
from metaphase.store.cells import points_of, read_cells, write_cells
from metaphase.store.crops import read_crops


def run(job: Job) -> Record:
    classifier = load_classifier(classifier_card(job.settings), job.threads)
    points = points_of(read_cells(job.folder / layout.CANDIDATES))
    with open_slide(job.slide) as slide, ExitStack() as resources:
        pixels, downsample = model_pixels(job, slide, classifier.card.mpp, resources)
        ready = read_crops(job.folder / layout.CROPS, pixel_source(job, downsample), classifier.card.crop_px)
        scores = score_candidates(
            pixels, points / downsample, job["searched_mm2"], classifier, job.settings.classifier, ready
        )
    write_cells(job.folder / layout.SCORES, scores.table(points))
    (job.folder / layout.CROPS).unlink(missing_ok=True)
    given = any(network.card.atypical is not None for network in classifier.ensemble)
    return Record(
        flags=["many_lookalikes"] if scores.over_budget else [],
        details={
            "threshold": classifier.card.threshold,
            "atypical": classifier.card.atypical.model_dump() | {"given": given},
        },
    )
