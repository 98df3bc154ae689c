"""Checks the config and lists the cohort, before any job."""

import sys

from metaphase.cohort.naming import ID_PATTERN
from metaphase.cohort.workflow import Run, drop_default_rate_limit
from metaphase.core import layout
from metaphase.core.errors import UsageError
from metaphase.core.pipeline import TARGETS, stages_to_run
from metaphase.core.process import collect_seldom

collect_seldom()
try:
    RUN = Run(config, workflow)
except UsageError as error:
    print(error, file=sys.stderr)
    sys.exit(2)

SETTINGS = RUN.plan.settings
PYTHON = RUN.python(conda=any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method))
# A stage reads the slide's path and the settings from the stored plan, so no user's text reaches a shell.
STAGE = "exec > {log:q} 2>&1; {params.python} -m metaphase.stages {params.stage} {wildcards.slide:q} {threads} $PPID"


def slide_file(name):
    return RUN.at(layout.slide_file("{slide}", name))


def record_file(stage):
    return RUN.at(layout.record_file("{slide}", stage))


def log_file(stage):
    return RUN.at(layout.log_file("{slide}", stage))


def benchmark_file(stage):
    return RUN.at(layout.benchmark_file("{slide}", stage))


def cohort_log_file(name):
    return RUN.at(layout.log_file("_cohort", name))


def cohort_benchmark_file(name):
    return RUN.at(layout.benchmark_file("_cohort", name))


def target_files(target):
    """A target's stages of every slide that can have them, and the tables.

    In a module the tables are those of a whole run, so a target that stops short of the counts leaves them out.
    """
    stages = stages_to_run(TARGETS[target])
    cohort = [layout.SLIDES_TABLE] if "metrics" in stages or not RUN.imported else []
    cohort += [layout.REPORT] if "pictures" in stages else []
    return lambda wildcards: [*RUN.wanted(stages), *map(RUN.at, cohort)]


def dataset_inputs(wildcards):
    try:
        return [*RUN.dataset_request, *target_files("dataset")(wildcards)]
    except UsageError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


wildcard_constraints:
    slide=ID_PATTERN,
