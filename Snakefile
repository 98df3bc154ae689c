"""Whole-slide images in, mitotic counts out.

    snakemake --cores N --config slides=DIR outdir=DIR [TARGET]

All paths in the rules are relative to outdir:

    slides.csv, patients.csv, provenance.json    the cohort
    report/index.html                            the report
    slides/<slide>/                              each slide's files, and its records/
    logs/<slide>/                                a log and a benchmark for each job
"""

from snakemake.utils import min_version

min_version("9.27")


include: "rules/common.smk"


workdir: str(RUN.plan.out)


include: "rules/targets.smk"
include: "rules/thumbnail.smk"
include: "rules/tissue.smk"
include: "rules/tiles.smk"
include: "rules/synthetic.smk"
include: "rules/candidates.smk"
include: "rules/classify.smk"
include: "rules/metrics.smk"
include: "rules/report.smk"


rule all:
    default_target: True
    localrule: True
    input:
        target_files("all"),


onstart:
    RUN.start()


onsuccess:
    RUN.finish(failed=False)


onerror:
    RUN.finish(failed=True)
