"""Feature files, and the bags of tiles that models read."""
