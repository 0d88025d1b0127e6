"""Describe the tumours of each predicted class."""
