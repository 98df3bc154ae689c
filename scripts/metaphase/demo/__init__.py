"""Generated tissue and slides, for the demo, tests and benchmarks."""
