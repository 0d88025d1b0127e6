"""Models that score single tiles: top-K training, the feature extractor and the tumour filter."""
