"""Finding, naming and tabulating the slides of a cohort."""
