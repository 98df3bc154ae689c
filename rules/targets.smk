"""The named targets."""

for target in sorted(TARGETS.keys() - {"all", "dataset"}):

    rule:
        name:
            target
        localrule: True
        input:
            target_files(target),
