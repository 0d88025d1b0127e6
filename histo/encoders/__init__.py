"""Tile encoders: the registry and the back ends that run them."""
