"""Mutation spectra, signature fitting and genomic scar scores."""
