"""Architectures that turn a bag of tiles into one score."""
