"""Finding a table's header among titles and comments, and its columns whatever their spelling."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from labels.core.errors import InputError, listing

type Names = str | Sequence[str]
"""A column's name, or its possible names with the best first."""
type Layouts = Mapping[str, Sequence[Names]]

SEPARATORS = "\t,;| "
MAX_LINES_ABOVE = 500
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")
csv.field_size_limit(1 << 26)


@dataclass(frozen=True)
class Candidate:
    """One line near the top of a file, split in one way."""

    index: int
    separator: str
    cells: list[str]

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#")


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """A name without case, spaces or punctuation: `Patient ID` and `patient_id` are one column."""
    return re.sub(r"[\W_]+", "", name.casefold())


def aliases(names: Names) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def trimmed(cells: Sequence[str]) -> list[str]:
    """The cells without padding, and without the empty ones at the end."""
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.rstrip("\r\n")], delimiter=separator, skipinitialspace=True), [])


def text_candidates(lines: Sequence[str]) -> Iterator[Candidate]:
    """Each line, split by each separator that it holds. Spaces come last, as names may hold them."""
    for index, line in enumerate(lines):
        present = sorted((s for s in SEPARATORS[:-1] if s in line), key=lambda s: (s != "\t", -line.count(s)))
        for separator in [*(present or ["\t"]), *([" "] if " " in line and not present else [])]:
            if cells := trimmed(split(line, separator)):
                yield Candidate(index, separator, cells)


def match_header(
    source: str, candidates: Iterator[Candidate], layouts: Layouts, what: str
) -> tuple[Candidate, str]:
    """The first line that has every column of a layout, and that layout's name."""
    commented: tuple[Candidate, str] | None = None
    nearest: tuple[tuple[int, int], Candidate, list[Names]] | None = None
    for candidate in candidates:
        keys = {column_key(cell) for cell in candidate.cells}
        for layout, required in layouts.items():
            missing = [n for n in required if not any(column_key(alias) in keys for alias in aliases(n))]
            if not missing and not candidate.is_comment:
                return candidate, layout
            if not missing:
                commented = commented or (candidate, layout)
            closeness = (len(required) - len(missing), -len(missing))
            if nearest is None or closeness > nearest[0]:
                nearest = closeness, candidate, missing
        if commented and not candidate.is_comment:
            break
    if commented:
        return commented
    if nearest is None:
        raise InputError(source, problem="the file is empty", fix=f"Give a {what} with a header.")
    _, header, missing = nearest
    wanted = "; ".join(" or ".join(aliases(names)[:3]) for names in missing)
    present = listing((cell[:40] for cell in header.cells), 12)
    raise InputError(
        source,
        line=header.index + 1,
        problem=f"this {what} has no column {wanted}",
        fix=f"Its columns are {present}. Add or rename what is missing.",
    )


def widest_header(source: str, candidates: Iterator[Candidate]) -> Candidate:
    """The header of a table whose column names are not known: the first line as wide as the data."""
    rows: list[Candidate] = []
    for candidate in candidates:
        if not candidate.is_comment:
            rows.append(candidate)
        if rows and candidate.index > rows[0].index + 25:
            break
    if not rows:
        raise InputError(source, problem="the file is empty", fix="Give a table with a header.")
    last = next(row for row in reversed(rows) if len(row.cells) > 1 or row is rows[0]).index

    def support(separator: str) -> tuple[int, bool, int]:
        widths = [len(row.cells) for row in rows if row.separator == separator and row.index <= last]
        return sum(width > 1 for width in widths), separator in "\t;", sum(widths)

    # Spaces separate columns only when every line says so, since titles and names hold them too.
    spaced = support(" ")[0] == len({row.index for row in rows})
    separator = " " if spaced else max(SEPARATORS[:-1], key=support)
    rows = [row for row in rows if row.separator == separator] or rows
    width = max(len(row.cells) for row in rows)
    first = next(n for n, row in enumerate(rows) if len(row.cells) == width)
    # R leaves the row names' column out of its header, which is then one cell short of the data.
    is_data = all(_NUMBER.fullmatch(cell) or cell in ("NA", "NaN", "") for cell in rows[first].cells[1:])
    short_header = first > 0 and width > 2 and len(rows[first - 1].cells) == width - 1 and is_data
    return rows[first - short_header]
