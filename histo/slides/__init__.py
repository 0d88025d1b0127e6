"""Reading slides: formats, resolution, tissue and tiles."""
