"""Timings, comparisons with other tools, and studies. Run `python -m benchmarks --help`."""
