"""The named targets. Each asks for its stages of every slide that can have them, and for the tables."""

for target, stages in TARGETS.items():

    rule:
        name:
            target
        default_target: target == "all"
        localrule: True
        input:
            lambda wildcards, stages=stages: RUN.wanted(with_ancestors(stages)),
            layout.SLIDES_TABLE,
            layout.REPORT if "pictures" in stages else [],
