"""Simulated slides and cohorts for the demo and the tests. They are never evidence of accuracy."""
