"""Search the unexplained false positives for new genes and features."""
