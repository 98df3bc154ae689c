"""Whether the dataset on disk is still the one that a plan asks for. Snakemake cannot tell: its shards vary."""

from collections.abc import Iterable

from metaphase.cohort.plan import Plan
from metaphase.core import layout
from metaphase.core.files import digest, stamp, write_json
from metaphase.core.records import read_versioned

FORMAT = 1
VERSION = 1
"""Raise it when a change of code changes a dataset."""


def _key(plan: Plan) -> str:
    slides = [
        [plan.keys(e)["synthetic"], e.id, e.name, e.present, e.status, e.patient, e.columns]
        for e in plan.entries.values()
    ]
    return digest([VERSION, plan.settings.dataset.model_dump(exclude={"threads"}), slides])


def mark_built(plan: Plan, files: Iterable[str]) -> None:
    """`files` are relative to the output folder."""
    stamps = {file: stamp(plan.out / file) for file in files}
    write_json(plan.out / layout.BUILT, {"format": FORMAT, "key": _key(plan), "files": stamps})


def is_built(plan: Plan) -> bool:
    built = read_versioned(plan.out / layout.BUILT, FORMAT)
    if not built or built["key"] != _key(plan):
        return False
    return all(stamp(plan.out / file) == known for file, known in built["files"].items())
