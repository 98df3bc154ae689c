"""Running one stage: a fault of the slide becomes its record, and later stages pass it on."""

import importlib
from dataclasses import replace

from metaphase.core.errors import SlideError
from metaphase.core.job import Job
from metaphase.core.pipeline import STAGES
from metaphase.core.records import Record


def run_stage(name: str, job: Job) -> Record:
    """Any other error is a fault of the machine. It is raised, so that nothing is cached."""
    files = STAGES[name].files
    for file in files:
        (job.folder / file).unlink(missing_ok=True)
    if stopped := next((record for record in job.earlier.values() if record.reason), None):
        return Record(stopped.status, stopped.reason, passed_on=True)
    try:
        record = importlib.import_module(f"metaphase.{STAGES[name].package}.{name}").run(job)
    except SlideError as error:
        record = Record("failed", str(error))
    return replace(record, files=[file for file in files if (job.folder / file).exists()])
