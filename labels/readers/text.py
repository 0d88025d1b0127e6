"""Lines of a text file that is not a table."""

from collections.abc import Iterator
from io import StringIO
from pathlib import Path

from labels.core.textfiles import byte_blocks


def read_lines(path: Path) -> Iterator[str]:
    """Each line with its newline, from a plain or compressed file."""
    for block in byte_blocks(path):
        yield from StringIO(block.decode("utf-8-sig", errors="replace"), newline=None)
