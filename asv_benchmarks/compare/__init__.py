"""Time fasttree beside other tree learners: `python -m asv_benchmarks.compare --help`."""
