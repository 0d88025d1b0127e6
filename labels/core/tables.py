"""The one reader of tables: delimited text (plain or compressed), spreadsheets and DataFrames.

    table = open_table(path, [("sample_id", "sample"), "purity"], what="purity table")
    rows = table.read({"sample": ("sample_id", "sample"), "purity": "purity", "ploidy": "ploidy"})
    purity = table.numbers(rows["purity"], low=0, high=1)

Cells arrive as trimmed text, empty where there is none, so `007` and `NA` stay ids. Rows are indexed by
their line in the file, which is what `table.error` wants.
"""

import os
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from labels.core import headers, textfiles
from labels.core.errors import InputError
from labels.core.files import Source
from labels.core.headers import Candidate, Layouts, Names
from labels.core.sheets import SPREADSHEET_SUFFIXES, frame_columns, read_sheets
from labels.core.table_base import Table
from labels.core.textfiles import NOT_UTF8, Block, BlockParser, byte_blocks, read_ahead, text_columns

__all__ = ["YES_NO", "Table", "open_table"]

YES_NO = {
    **dict.fromkeys(["yes", "y", "true", "t", "1", "1.0"], "yes"),
    **dict.fromkeys(["no", "n", "false", "f", "0", "0.0"], "no"),
}


def open_table(
    source: Source,
    required: Sequence[Names] = (),
    *,
    dialects: Layouts | None = None,
    names: Sequence[str] | None = None,
    what: str = "table",
) -> Table:
    """Find the header of a table.

    It is the first line with all the `required` columns, or with those of one of the `dialects` (the first
    that fits becomes `table.dialect`); given neither, the first line as wide as the data. A file that has
    no header takes `names` for its leading columns.
    """
    layouts = dialects or ({"": required} if required else {})
    if not isinstance(source, str | os.PathLike):
        return _FrameTable(source, layouts, what)
    if Path(source).suffix.lower() in SPREADSHEET_SUFFIXES:
        return _SheetTable(Path(source), layouts, names, what)
    return _TextTable(Path(source), layouts, names, what)


class _TextTable(Table):
    def __init__(self, path: Path, layouts: Layouts, names: Sequence[str] | None, what: str) -> None:
        super().__init__(str(path))
        first = next(byte_blocks(path), b"")
        self._path, self._whole = path, first if len(first) < textfiles.BLOCK_BYTES else None
        top = first.split(b"\n", headers.MAX_LINES_ABOVE)[: headers.MAX_LINES_ABOVE]
        raw = b"\n".join(top).splitlines(keepends=True)[: headers.MAX_LINES_ABOVE]
        if any(b"\0" in line for line in raw[:2]):
            raise InputError(path, **NOT_UTF8)
        lines = [line.decode("utf-8-sig", errors="replace") for line in raw]
        self._start = self._locate(headers.text_candidates(lines), layouts, names, what)
        self._offset = sum(map(len, raw[: self._start]))
        self.preamble = [line.rstrip() for line in lines[: self._start - (names is None)]]
        body = (line for line in lines[self._start : self._start + 20] if line.strip() and line[0] != "#")
        rows = [headers.split(line, self.separator) for line in body]
        # R leaves the row names' column out of its header.
        written = len(headers.split(lines[self._start - 1], self.separator)) if names is None else 0
        if rows and written and all(len(row) == written + 1 for row in rows) and any(row[-1] for row in rows):
            self.columns = self._with_row_names(rows, layouts)
        self.columns += [""] * (max(written, len(self.columns)) - len(self.columns))

    def _with_row_names(self, rows: list[list[str]], layouts: Layouts) -> list[str]:
        """Decimal commas in a comma-separated file add a cell too, so known layouts need R's row numbers."""
        numbered = all(row[0].isdigit() for row in rows) and len({row[0] for row in rows}) == len(rows)
        return ["", *self.columns] if not layouts or (numbered and self.separator != ",") else self.columns

    def _raw_blocks(self, wanted: list[int]) -> Iterator[Block]:
        if self._whole is None:
            return read_ahead(self._parsed(byte_blocks(self._path), wanted))
        return self._parsed(iter([self._whole]), wanted)

    def _parsed(self, blocks: Iterator[bytes], wanted: list[int]) -> Iterator[Block]:
        parser = BlockParser(self.source, self.separator, len(self.columns), wanted)
        line = self._start + 1
        for block in chain([next(blocks)[self._offset :] or b"\n"], blocks):
            parsed, count = parser.parse(block, line)
            line += count
            yield parsed


class _SheetTable(Table):
    """The first sheet of a workbook that has the wanted columns."""

    def __init__(self, path: Path, layouts: Layouts, names: Sequence[str] | None, what: str) -> None:
        super().__init__(str(path))
        faults = []
        for rows in read_sheets(path):
            top = enumerate(map(headers.trimmed, rows[: headers.MAX_LINES_ABOVE]))
            try:
                self._start = self._locate((Candidate(n, "\t", c) for n, c in top if c), layouts, names, what)
            except InputError as fault:
                faults.append(fault)
                continue
            self.preamble = ["\t".join(row).rstrip() for row in rows[: self._start - (names is None)]]
            self._rows = rows[self._start :]
            return
        raise faults[0]

    def _raw_blocks(self, wanted: list[int]) -> Iterator[Block]:
        rows = [[row[n] if n < len(row) else "" for n in wanted] for row in self._rows]
        yield np.arange(len(rows)) + self._start + 1, text_columns(rows, len(wanted))


class _FrameTable(Table):
    def __init__(self, frame: pd.DataFrame, layouts: Layouts, what: str) -> None:
        super().__init__(f"the {what} given as a DataFrame")
        holds_data = frame.index.name not in (None, "line") or frame.index.dtype.kind not in "iu"
        self._frame = frame.reset_index() if holds_data and frame.index.name not in frame else frame
        self.columns = [str(name).strip() for name in self._frame.columns]
        if layouts:
            header = Candidate(0, "\t", self.columns or [""])
            _, self.dialect = headers.match_header(self.source, iter([header]), layouts, what)

    def _raw_blocks(self, wanted: list[int]) -> Iterator[Block]:
        yield np.arange(len(self._frame)) + 2, frame_columns(self._frame, wanted)
