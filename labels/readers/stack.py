"""Tables with one header, read as one: a frame for each of many small files costs more than its text."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from labels.core.files import Source
from labels.core.tables import Table
from labels.core.textfiles import Block
from labels.readers.naming import sample_from_path

Opened = tuple[Source, Table]

_CHUNK_ROWS = 50_000
_LINE_BITS = 32


class Stack(Table):
    """A row's index holds its file as well as its line, so that errors still name both."""

    def __init__(self, opened: list[Opened]) -> None:
        self.tables = [table for _, table in opened]
        self._paths = [source if isinstance(source, Path) else None for source, _ in opened]
        first = self.tables[0]
        super().__init__(first.source + (f" and {len(opened) - 1:,} more" if len(opened) > 1 else ""))
        self.columns, self.dialect, self.separator = first.columns, first.dialect, first.separator

    def files(self, index: pd.Index) -> np.ndarray:
        """For each row, its table's place in ``tables``."""
        return index.to_numpy(np.int64) >> _LINE_BITS

    def sources(self, index: pd.Index) -> pd.Series:
        return pd.Series(self._sources.take(self.files(index)), index)

    def file_samples(self, index: pd.Index) -> pd.Series:
        """For each row, the sample that its file's name gives; empty for a DataFrame."""
        return pd.Series(self._samples.take(self.files(index)), index)

    def place(self, row: int) -> tuple[str, int]:
        file, line = divmod(int(row), 1 << _LINE_BITS)
        return self.tables[file].source, line

    @cached_property
    def _sources(self) -> pd.api.extensions.ExtensionArray:
        return pd.array([table.source for table in self.tables], dtype="str")

    @cached_property
    def _samples(self) -> pd.api.extensions.ExtensionArray:
        return pd.array([sample_from_path(path) if path else "" for path in self._paths], dtype="str")

    def blocks(self, wanted: list[int]) -> Iterator[Block]:
        waiting: list[Block] = []
        count = 0
        for number, table in enumerate(self.tables):
            for lines, cells in table.blocks(wanted):
                if count + len(lines) > _CHUNK_ROWS and waiting:
                    yield _joined(waiting)
                    waiting, count = [], 0
                waiting.append((lines.astype(np.int64) + (number << _LINE_BITS), cells))
                count += len(lines)
        yield _joined(waiting)


def _joined(blocks: list[Block]) -> Block:
    if len(blocks) == 1:
        return blocks[0]
    columns = zip(*(cells for _, cells in blocks), strict=True)
    return np.concatenate([lines for lines, _ in blocks]), [pa.concat_arrays(parts) for parts in columns]


def stacks(opened: Iterable[Opened]) -> list[Stack]:
    """One stack for each layout among the tables."""
    alike: dict[tuple[str, ...], list[Opened]] = defaultdict(list)
    for source, table in opened:
        alike[table.dialect, table.separator, *table.columns].append((source, table))
    return [Stack(group) for group in alike.values()]
