"""The figures in the report of ``labels screen``."""
