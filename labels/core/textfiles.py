"""The bytes of a delimited text file, plain or compressed, as blocks of cells with their line numbers."""

import csv
import io
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from isal import igzip_lib
from xopen import xopen

from labels.core.errors import InputError

type Block = tuple[np.ndarray, list[pa.Array]]
"""Line numbers, and the text of each wanted column on those lines."""

BLOCK_BYTES = 8 << 20
MAX_LINE_BYTES = 32 << 20
MAX_EXPANSION = 200
NOT_UTF8: dict[str, Any] = {
    "problem": "this is not UTF-8 text",
    "fix": 'Save it as "CSV UTF-8", or as .xlsx.',
}


def byte_blocks(path: Path) -> Iterator[bytes]:
    """The unpacked file, in blocks of whole lines."""
    unpacked = 0
    try:
        with path.open("rb") as packed, xopen(packed, "rb", threads=0) as file:
            while block := file.read(BLOCK_BYTES):
                rest = file.readline(MAX_LINE_BYTES)
                if len(rest) == MAX_LINE_BYTES:
                    raise InputError(
                        path, problem="a line is longer than 32 MiB", fix="Check that it is a table."
                    )
                unpacked += len(block) + len(rest)
                if unpacked > max(MAX_LINE_BYTES, 10 * packed.tell()) and _is_filler(block):
                    raise InputError(
                        path,
                        problem=f"it unpacks to over {MAX_EXPANSION} times its size, unlike a real table",
                        fix="Check the file. If it is sound, unpack it first.",
                    )
                yield block + rest
    except (FileNotFoundError, IsADirectoryError, PermissionError) as error:
        raise InputError(path, problem=str(error.strerror).lower(), fix="Check the path.") from error
    except (EOFError, OSError, zlib.error, igzip_lib.error) as error:  # type: ignore[misc]
        raise InputError(
            path, problem=f"the file is cut short or damaged ({error})", fix="Copy or download it again."
        ) from error


def _is_filler(block: bytes) -> bool:
    # Packing the block again is exact, where the position in the packed file runs far ahead.
    return len(block) > MAX_EXPANSION * len(zlib.compress(block))


def read_ahead(blocks: Iterator[Block]) -> Iterator[Block]:
    """Unpack and split the next block while the caller works on this one; both free the interpreter."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, blocks, None)
        while (block := coming.result()) is not None:
            coming = pool.submit(next, blocks, None)
            yield block


class BlockParser:
    """Splits blocks into the wanted columns of a table that is `width` columns wide."""

    def __init__(self, source: str, separator: str, width: int, wanted: Sequence[int]) -> None:
        self.source, self.separator, self.width, self.wanted = source, separator, width, wanted

    def parse(self, block: bytes, first_line: int) -> tuple[Block, int]:
        """The block's cells, and how many lines it has."""
        count = block.count(b"\n") + (not block.endswith(b"\n"))
        if (columns := self._regular(block, count)) is not None:
            return (np.arange(first_line, first_line + count), columns), count
        return self._irregular(block, first_line), count

    def _regular(self, block: bytes, count: int) -> list[pa.Array] | None:
        """The quick way, for a block in which every line is one full row."""
        if self.separator == " " or (b'"' in block and f'{self.separator} "'.encode() in block):
            return None
        names = [str(position) for position in range(self.width)]
        wanted = [names[position] for position in self.wanted]
        try:
            table = pyarrow.csv.read_csv(
                pa.BufferReader(block),
                pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=len(block) + 1),
                pyarrow.csv.ParseOptions(delimiter=self.separator, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    include_columns=wanted, column_types=dict.fromkeys(wanted, pa.large_string())
                ),
            )
        except pa.ArrowInvalid:
            return None
        return [column.combine_chunks() for column in table.columns] if len(table) == count else None

    def _irregular(self, block: bytes, first_line: int) -> Block:
        """Comments, short rows and cells that span lines; and the line of whatever is wrong."""
        text = io.StringIO(block.decode(errors="surrogateescape"), newline="")
        reader = csv.reader(text, delimiter=self.separator, skipinitialspace=True)
        lines, rows, line = [], [], first_line
        for cells in reader:
            start, line = line, first_line + reader.line_num
            if not cells or (cells[0].startswith("#") and len(cells) != self.width):
                continue
            unended = line - first_line == reader.line_num and not block.endswith((b"\n", b"\r"))
            self._check(cells, start, line - start, cut=unended and text.tell() == len(block))
            cells += [""] * (self.width - len(cells))
            lines.append(start)
            rows.append([cells[position] for position in self.wanted])
        try:
            return np.array(lines, dtype=np.int64), text_columns(rows, len(self.wanted))
        except UnicodeEncodeError as error:
            line = next(n for n, row in zip(lines, rows, strict=True) if error.object in row)
            raise InputError(self.source, line=line, **NOT_UTF8) from error

    def _check(self, cells: list[str], line: int, span: int, cut: bool) -> None:
        if span > 1 and any(
            part.count(self.separator) >= self.width - 1 for cell in cells for part in cell.splitlines()[1:]
        ):
            problem, fix = "a quotation mark opens here and swallows the next rows", "Close or remove it."
        elif len(cells) > self.width and any(cell.strip() for cell in cells[self.width :]):
            problem = f"the row has {len(cells)} cells and the header has {self.width}"
            fix = f"Look for a stray {self.separator!r}, and put quotes round a cell that holds one."
        elif cut and len(cells) < self.width and any(cell.strip() for cell in cells):
            problem = f"the file ends in the middle of a row ({len(cells)} of {self.width} cells)"
            fix = "If it was cut short, copy it again. If it is whole, end the last line."
        else:
            return
        raise InputError(self.source, line=line, problem=problem, fix=fix)


def text_columns(rows: Sequence[Sequence[str]], width: int) -> list[pa.Array]:
    columns = zip(*rows, strict=True) if rows else [()] * width
    return [pa.array(column, pa.large_string()) for column in columns]
