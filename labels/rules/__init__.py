"""Rule kinds. Each module but ``base`` is one kind, which a biomarker file names; see ``base``."""
