"""What the report rule calls, in the output folder."""

from pathlib import Path

from metaphase.cohort.plan import Plan
from metaphase.report.site import write_report

if __name__ == "__main__":
    write_report(Plan.load(Path()))
