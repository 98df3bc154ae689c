"""What the rules ask about a run."""

import atexit
import shlex
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from metaphase.cohort import costs
from metaphase.cohort.listing import make_plan
from metaphase.cohort.lock import locked
from metaphase.cohort.plan import Plan
from metaphase.cohort.progress import Progress, progress_of
from metaphase.cohort.rows import Row
from metaphase.cohort.tables import write_tables
from metaphase.core import layout
from metaphase.core.errors import UsageError
from metaphase.core.files import checksum, digest
from metaphase.core.pipeline import STAGES, TARGETS, stages_to_run
from metaphase.core.settings import Settings, load_settings

PLANNED = "planned_in"
"""The config key by which `metaphase run` says that the plan in that folder is made and locked."""


def check_own_models(settings: Settings) -> None:
    """In another process, so that Snakemake's own stays small."""
    for kind in ("tissue", "detector", "classifier"):
        if card := getattr(settings, kind).model:
            check = subprocess.run(
                [sys.executable, "-m", "metaphase.models", kind, card], capture_output=True, text=True
            )
            if check.returncode:
                raise UsageError(check.stderr.strip())


def finish_run(plan: Plan, failed: bool) -> list[Row]:
    """After a failed job Snakemake runs nothing that needs the whole cohort, so that is written here."""
    rows = write_tables(plan)
    if failed and "pictures" in plan.stages:
        subprocess.run([sys.executable, "-P", "-m", "metaphase.report"], cwd=plan.out, check=False)
    return rows


class Run:
    def __init__(self, config: Mapping[str, Any], *, main: bool, dry: bool) -> None:
        """`main` is false inside a cluster job, which reads the stored plan and never looks at the cohort."""
        self._progress: dict[str, Progress] = {}
        self._owns_plan = main and PLANNED not in config
        if PLANNED in config:
            self.plan = Plan.load(Path(config[PLANNED]))
        elif not main:
            self.plan = Plan.load(load_settings(("config", config)).outdir)
        else:
            self.plan = self._make_plan(load_settings(("config", config)), dry)
        if main:
            started = self.plan.out / layout.STARTED
            started.parent.mkdir(parents=True, exist_ok=True)
            started.touch()

    @staticmethod
    def _make_plan(settings: Settings, dry: bool) -> Plan:
        check_own_models(settings)
        if not dry:
            held = ExitStack()
            held.enter_context(locked(settings.outdir))
            atexit.register(held.close)
        plan = make_plan(settings, ())
        for notice in plan.notices:
            print(notice, file=sys.stderr)
        return plan

    def __getitem__(self, slide_id: str) -> Progress:
        if slide_id not in self._progress:
            self._progress[slide_id] = progress_of(self.plan, self.plan.entries[slide_id])
        return self._progress[slide_id]

    def start(self) -> None:
        if self._owns_plan:
            self.plan.save()

    def finish(self, failed: bool) -> None:
        if self._owns_plan:
            finish_run(self.plan, failed)

    def python(self, conda: bool) -> str:
        """The start of a command that runs a module of this very package."""
        if not conda:
            return f"exec {shlex.quote(sys.executable)} -P"
        # The environment has the libraries. A link adds the package without the libraries that lie beside it.
        link = self.plan.out / layout.STATE / "package/metaphase"
        if link.resolve() != layout.PACKAGE:
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(layout.PACKAGE)
        return f'PYTHONPATH={layout.STATE}/package exec "$CONDA_PREFIX/bin/python" -P'

    def inputs(self, stage: str, ancient: Callable[[str], Any], *files: str) -> Callable[[Any], list[Any]]:
        """The records of the stages before, and those of their `files` that the stage reads."""

        before = STAGES[stage].after + STAGES[stage].faster_after

        def paths(wildcards: Any) -> list[Any]:
            progress = self[wildcards.slide]
            # An outdated record is older than the start of the run, so it is redone even if .snakemake/ was lost.
            needed = [layout.STARTED if stage in progress.outdated else ancient(layout.STARTED)]
            # Once the slide is gone, no stage that reads it may be asked to run again.
            if progress.entry.present or not any(STAGES[name].reads_slide for name in before):
                needed += [layout.record_file(wildcards.slide, name) for name in before]
                needed += [layout.slide_file(wildcards.slide, file) for file in files]
            return needed

        return paths

    def key(self, stage: str) -> Callable[[Any], str]:
        return lambda wildcards: self[wildcards.slide].keys[stage]

    def memory_mb(self, wildcards: Any, attempt: int) -> int:
        return costs.memory_mb(self.plan.entries[wildcards.slide].size_bytes, attempt)

    def runtime(self, stage: str) -> Callable[[Any, int], int]:
        return lambda wildcards, attempt: costs.runtime_minutes(
            stage, self.plan.entries[wildcards.slide].size_bytes, attempt
        )

    def wanted(self, stages: Iterable[str]) -> list[str]:
        """The outputs of these stages that each slide can have."""
        paths, settings = [], self.plan.settings
        for slide_id in self.plan.entries:
            progress = self[slide_id]
            for stage in filter(progress.can_run, stages):
                paths.append(layout.record_file(slide_id, stage))
                if record := progress.records.get(stage):  # A result that someone deleted is made again.
                    kept = (file for file in record.files if settings.tiles.keep or file != layout.TILES)
                    paths += [layout.slide_file(slide_id, file) for file in kept]
        return paths

    def table_inputs(self, targets: Iterable[str], ancient: Callable[[str], Any]) -> list[Any]:
        """Snakemake names the targets only after the Snakefile is read, so the plan learns its stages here."""
        if self._owns_plan:
            named = [TARGETS[str(target)] for target in targets if str(target) in TARGETS] or [TARGETS["all"]]
            self.plan.stages = stages_to_run(tuple(stage for stages in named for stage in stages))
        return [ancient(layout.STARTED) if self.plan.is_saved() else layout.STARTED, *self.wanted(self.plan.stages)]

    def table_key(self, wildcards: Any) -> str:
        """Changes whenever the tables could."""
        clinical = self.plan.settings.clinical and checksum(self.plan.settings.clinical)
        entries = [vars(entry) | {"stamp": None} for entry in self.plan.entries.values()]
        return digest(
            [
                self.plan.settings.model_dump(mode="json", exclude={"outdir"}),
                self.plan.params,
                self.plan.stages,
                entries,
                clinical,
            ]
        )
