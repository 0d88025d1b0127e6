"""Cohorts, splits, fitting, calibration, the saved model and its reports."""
