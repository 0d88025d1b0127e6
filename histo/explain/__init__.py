"""What a model looked at: heatmaps, top tiles, a latent map, QuPath exports and a slide viewer."""
