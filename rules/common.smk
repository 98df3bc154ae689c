"""Checks the config and lists the cohort, before any job."""

import sys
from functools import partial

from metaphase.cohort.naming import ID_PATTERN
from metaphase.cohort.workflow import Run
from metaphase.core import layout
from metaphase.core.errors import UsageError
from metaphase.core.pipeline import TARGETS, stages_to_run
from metaphase.core.process import collect_seldom

collect_seldom()
try:
    RUN = Run(config, main=workflow.is_main_process, dry=workflow.output_settings.dryrun)
except UsageError as error:
    print(error, file=sys.stderr)
    sys.exit(2)

SETTINGS = RUN.plan.settings
PYTHON = RUN.python(conda=any(method.name == "CONDA" for method in workflow.deployment_settings.deployment_method))
# A stage reads the slide's path and the settings from the stored plan, so no user's text reaches a shell.
STAGE = "{PYTHON} -m metaphase.stages {params.stage} {wildcards.slide:q} {threads} $PPID > {log:q} 2>&1"

slide_file = partial(layout.slide_file, "{slide}")
record_file = partial(layout.record_file, "{slide}")
log_file = partial(layout.log_file, "{slide}")
benchmark_file = partial(layout.benchmark_file, "{slide}")


wildcard_constraints:
    slide=ID_PATTERN,
