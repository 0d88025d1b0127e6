"""Take a model's errors back to the genome."""
