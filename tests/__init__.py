"""A package, so that `tests.builders` is found before a `tests` that a dependency installs."""
