"""The named targets. Each asks for its stages of every slide that can have them, and for the tables."""


def target_files(target):
    stages = stages_to_run(TARGETS[target])
    cohort = [layout.SLIDES_TABLE, layout.REPORT] if "pictures" in stages else [layout.SLIDES_TABLE]
    return lambda wildcards: RUN.wanted(stages) + cohort


for target in sorted(TARGETS.keys() - {"all"}):

    rule:
        name:
            target
        localrule: True
        input:
            target_files(target),
