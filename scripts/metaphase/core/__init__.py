"""Settings, errors, status records and output paths."""
