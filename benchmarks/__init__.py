"""Timings of every command beside its peer or its floor. Run `python -m benchmarks --help`."""
