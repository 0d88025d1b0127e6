"""The steps of `histo embed`: settings, one slide's pipeline, and the cohort's records."""
