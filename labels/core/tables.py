"""The one reader of tables: delimited text (plain or compressed), spreadsheets and DataFrames.

    table = open_table(path, [("sample_id", "sample"), "purity"], what="purity table")
    rows = table.read({"sample": ("sample_id", "sample"), "purity": "purity", "ploidy": "ploidy"})
    purity = table.numbers(rows["purity"], low=0, high=1)

Cells arrive as trimmed text, empty where there is none, so `007` and `NA` stay ids. Rows are indexed by
their line in the file, which is what `table.error` wants.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from labels.core import headers, textfiles
from labels.core.errors import InputError, listing
from labels.core.files import Source
from labels.core.headers import Candidate, Layouts, Names, aliases, column_key
from labels.core.numbers import MISSING, parse_numbers
from labels.core.sheets import SPREADSHEET_SUFFIXES, frame_columns, read_sheets
from labels.core.textfiles import NOT_UTF8, Block, BlockParser, byte_blocks, read_ahead, text_columns

MAX_ROWS = 100_000_000
_FOOTERS = ("total", "total:", "totals", "grand total", "```")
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
) -> "Table":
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


class Table:
    """A table whose header has been found. `preamble` holds the lines above it."""

    source: str
    columns: list[str]
    dialect = ""
    separator = "\t"
    preamble: Sequence[str] = ()

    def __init__(self, source: str) -> None:
        self.source = source
        self._written_as: dict[str, str] = {}

    def find(self, *names: str) -> str | None:
        """The column with the first of these names that is there, as the file spells it."""
        for name in names:
            same = [column for column in self.columns if column == name]
            same = same or [column for column in self.columns if column_key(column) == column_key(name)]
            if len(same) > 1:
                raise InputError(
                    self.source, problem=f"two columns are named {name}", fix="Rename or remove one."
                )
            if same:
                return same[0]
        return None

    def read(self, columns: Mapping[str, Names] | None = None) -> pd.DataFrame:
        """The rows as text. `columns` maps a name of yours to the file's; one that is absent comes empty."""
        chunks = list(self.chunks(columns))
        return chunks[0] if len(chunks) == 1 else pd.concat(chunks)

    def chunks(self, columns: Mapping[str, Names] | None = None) -> Iterator[pd.DataFrame]:
        """As `read`, a few megabytes at a time. There is always at least one chunk."""
        if columns is None:
            columns = {name: name for name in self.columns if name}
        found = {name: self.find(*aliases(names)) for name, names in columns.items()}
        self._written_as.update({name: written for name, written in found.items() if written})
        written = list(dict.fromkeys(filter(None, found.values())))
        for lines, cells in self._clean_blocks([self.columns.index(name) for name in written] or [0]):
            arrays = dict(zip(written, cells, strict=False))
            empty = pa.repeat(pa.scalar("", pa.large_string()), len(lines))
            text = {name: pd.array(arrays[own] if own else empty, dtype="str") for name, own in found.items()}
            yield pd.DataFrame(text, index=pd.Index(lines, name="line"), copy=False)

    def matrix(self, label_columns: int = 1) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A wide table: its leading columns as text and all the others as numbers, both indexed by line."""
        positions = [n for n, name in enumerate(self.columns) if name or n < label_columns]
        names = [self.columns[n] for n in positions]
        labels, values = [], []
        for lines, cells in self._clean_blocks(positions):
            labels.append(
                pd.DataFrame({n: cells[n].to_pandas() for n in range(label_columns)}).set_axis(lines)
            )
            values.append(self._number_block(lines, cells[label_columns:], names[label_columns:]))
        text = pd.concat(labels).set_axis(names[:label_columns], axis=1)
        return text, pd.DataFrame(np.concatenate(values), text.index, names[label_columns:], copy=False)

    def numbers(
        self,
        text: pd.Series,
        *,
        integer: bool = False,
        required: bool = False,
        low: float = -np.inf,
        high: float = np.inf,
        fix: str = "Correct it.",
    ) -> pd.Series:
        """A column from `read` as floats, NaN where missing; as int64 if `integer` and `required`."""
        cells = pa.chunked_array(pa.array(text, pa.large_string())).combine_chunks()
        values = self._number_block(text.index.to_numpy(), [cells], [str(text.name)], integer)[:, 0]
        if required:
            self.refuse(text, np.isnan(values), "a number is needed here", "Fill it in, or remove the row.")
        bounds = f"is not between {low:g} and {high:g}" if high < np.inf else f"is below {low:g}"
        self.refuse(text, (values < low) | (values > high), "{value} " + bounds, fix)
        return pd.Series(
            values.astype(np.int64) if integer and required else values, text.index, name=text.name
        )

    def choices(self, text: pd.Series, meanings: Mapping[str, str], *, required: bool = False) -> pd.Series:
        """A column of set words, each replaced by its meaning whatever its case; empty where missing."""
        known = dict.fromkeys(() if required else map(_word, MISSING), "")
        known.update({_word(word): meaning for word, meaning in meanings.items()})
        meant = text.map({word: known.get(_word(word)) for word in text.unique()})
        allowed = listing(dict.fromkeys(meanings.values()), 12)
        self.refuse(text, meant.isna(), "{value} is not understood", f"Write one of: {allowed}.")
        return meant.astype("str")

    def filled(self, text: pd.Series) -> pd.Series:
        """A column that must have no empty cell."""
        self.refuse(text, text == "", "the cell is empty", "Fill it in, or remove the row.")
        return text

    def refuse(self, text: pd.Series, bad: Any, problem: str, fix: str) -> None:
        """Raise for the first row where `bad` is true. `{value}` in the problem stands for its cell."""
        if (bad := np.asarray(bad)).any():
            row = int(bad.argmax())
            value = str(text.iloc[row])[:60] or "an empty cell"
            raise self.error(text.index[row], str(text.name), problem.replace("{value}", value), fix)

    def error(self, line: int, column: str | None, problem: str, fix: str) -> InputError:
        column = self._written_as.get(column or "", column)
        return InputError(self.source, line=int(line), column=column, problem=problem, fix=fix)

    def _number_block(
        self, lines: np.ndarray, cells: list[pa.Array], names: list[str], integer: bool = False
    ) -> np.ndarray:
        def fault(position: int, problem: str, fix: str) -> InputError:
            return self.error(lines[position % len(lines)], names[position // len(lines)], problem, fix)

        values = (
            parse_numbers(pa.concat_arrays(cells), integer, self.separator, fault) if cells else np.empty(0)
        )
        return values.reshape(len(cells), len(lines)).T

    def _clean_blocks(self, wanted: list[int]) -> Iterator[Block]:
        """Trimmed cells, without empty rows, a closing total or the headers of files joined end to end."""
        for lines, cells in self._blocks(wanted):
            if len(lines) and lines[-1] > MAX_ROWS:
                raise InputError(
                    self.source, problem=f"it has over {MAX_ROWS:,} rows", fix="Split the cohort."
                )
            cells = [pc.utf8_trim_whitespace(column) for column in cells]
            empty = _rows_equal_to(cells, [""] * len(wanted))
            repeated = _rows_equal_to(cells, [self.columns[position] for position in wanted])
            dropped = empty | repeated
            if not dropped.all():
                last = np.flatnonzero(~dropped)[-1]
                dropped[last] = cells[wanted.index(min(wanted))][last].as_py().casefold() in _FOOTERS
            if dropped.any():
                lines, cells = lines[~dropped], [column.filter(~dropped) for column in cells]
            yield lines, cells

    def _blocks(self, wanted: list[int]) -> Iterator[Block]:
        raise NotImplementedError

    def _locate(
        self, candidates: Iterator[Candidate], layouts: Layouts, names: Sequence[str] | None, what: str
    ) -> int:
        """Set the columns, and return the index of the first line below the header."""
        if layouts and names is None:
            header, self.dialect = headers.match_header(self.source, candidates, layouts, what)
        else:
            header = headers.widest_header(self.source, candidates)
        self.separator = header.separator
        self.columns = header.cells if names is None else [*names, *[""] * (len(header.cells) - len(names))]
        return header.index + (names is None)


def _word(text: str) -> str:
    return text.casefold().replace(" ", "_").replace("-", "_")


def _rows_equal_to(cells: list[pa.Array], values: list[str]) -> np.ndarray:
    equal = np.ones(len(cells[0]), dtype=bool)
    for column, value in zip(cells, values, strict=True):
        equal &= pc.equal(column, pa.scalar(value, pa.large_string())).to_numpy(zero_copy_only=False)
        if not equal.any():
            break
    return equal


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

    def _blocks(self, wanted: list[int]) -> Iterator[Block]:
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

    def _blocks(self, wanted: list[int]) -> Iterator[Block]:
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

    def _blocks(self, wanted: list[int]) -> Iterator[Block]:
        yield np.arange(len(self._frame)) + 2, frame_columns(self._frame, wanted)
