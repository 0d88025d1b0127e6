"""What every table can do once its header is found, whatever it is stored as."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from labels.core import headers
from labels.core.errors import InputError, listing
from labels.core.headers import Candidate, Layouts, Names, aliases, column_key
from labels.core.numbers import MISSING, parse_numbers
from labels.core.textfiles import Block

MAX_ROWS = 100_000_000
_FOOTERS = ("total", "total:", "totals", "grand total", "```")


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
        for lines, cells in self.blocks([self.columns.index(name) for name in written] or [0]):
            arrays = dict(zip(written, cells, strict=False))
            empty = pa.repeat(pa.scalar("", pa.large_string()), len(lines))
            text = {name: pd.array(arrays[own] if own else empty, dtype="str") for name, own in found.items()}
            yield pd.DataFrame(text, index=pd.Index(lines, name="line"), copy=False)

    def matrix(self, label_columns: int = 1) -> tuple[pd.DataFrame, pd.DataFrame]:
        """A wide table: its leading columns as text and all the others as numbers, both indexed by line."""
        positions = [n for n, name in enumerate(self.columns) if name or n < label_columns]
        names = [self.columns[n] for n in positions]
        labels, values = [], []
        for lines, cells in self.blocks(positions):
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
        source, line = self.place(line)
        column = self._written_as.get(column or "", column)
        return InputError(source, line=line, column=column, problem=problem, fix=fix)

    def place(self, row: int) -> tuple[str, int]:
        """The file and line of a value of the rows' index."""
        return self.source, int(row)

    def blocks(self, wanted: list[int]) -> Iterator[Block]:
        """Trimmed cells, without empty rows, a closing total or the headers of files joined end to end."""
        for lines, cells in self._raw_blocks(wanted):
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

    def _number_block(
        self, lines: np.ndarray, cells: list[pa.Array], names: list[str], integer: bool = False
    ) -> np.ndarray:
        def fault(position: int, problem: str, fix: str) -> InputError:
            return self.error(lines[position % len(lines)], names[position // len(lines)], problem, fix)

        values = (
            parse_numbers(pa.concat_arrays(cells), integer, self.separator, fault) if cells else np.empty(0)
        )
        return values.reshape(len(cells), len(lines)).T

    def _raw_blocks(self, wanted: list[int]) -> Iterator[Block]:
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
