"""The bases on either side of very many substitutions, as codes of `channels.BASE_CODES`."""

import os
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from labels.readers.fasta import Reference
from labels.signatures.channels import BASE_CODES, NOT_A_BASE

Codes = NDArray[np.uint8]

_AROUND = np.array([-1, 0, 1])
_WINDOW = 1 << 16  # one block of a bgzipped file


def central_bases(text: pd.Series, reach: int) -> Codes:
    """The middle base of each text and `reach` on either side; unknown where there is no such middle."""
    array = pa.chunked_array(pa.array(text, pa.large_string())).combine_chunks()
    _, offsets, letters = array.buffers()
    bounds = np.frombuffer(offsets, np.int64)[array.offset : array.offset + len(array) + 1]
    lengths = np.diff(bounds)
    centred = (lengths > 2 * reach) & (lengths % 2 == 1)
    codes = np.full((len(text), 2 * reach + 1), NOT_A_BASE, np.uint8)
    if centred.any():
        middles = (bounds[:-1] + lengths // 2)[centred, None]
        codes[centred] = BASE_CODES[np.frombuffer(letters, np.uint8)[middles + np.arange(-reach, reach + 1)]]
    return codes


class ContextReference(Reference):
    """A reference that also answers for a whole chromosome's mutations at once."""

    def trinucleotides(self, chrom: str, positions: NDArray[np.int64]) -> Codes:
        """Three codes for each position; unknown where the file lacks any of the three."""
        codes = np.full((len(positions), 3), NOT_A_BASE, np.uint8)
        for piece in self._pieces.get(chrom, ()):
            inside = (positions > piece.start) & (positions < piece.end)
            if inside.any():
                codes[inside] = BASE_CODES[self._letters(piece.name, positions[inside] - piece.start)]
        return codes

    def flanks(self, chrom: str, before: int, after: int, length: int) -> tuple[str, str]:
        """Up to `length` bases that end at `before`, and as many that start at `after`."""
        piece = self._piece(chrom, before, after)
        if piece is None:
            return "", ""
        return (
            self.fetch(chrom, max(piece.start, before - length + 1), before),
            self.fetch(chrom, after, min(piece.end, after + length - 1)),
        )

    def _letters(self, contig: str, offsets: NDArray[np.int64]) -> Codes:
        path = os.fsdecode(self._fasta.filename)
        if path.endswith((".gz", ".bgz")):
            return self._letters_by_window(contig, offsets)
        # The index gives each base's byte, so an uncompressed file needs no call for each mutation.
        with Path(f"{path}.fai").open() as index:
            entry = next(line for line in index if line.startswith(f"{contig}\t"))
        first_byte, line_bases, line_bytes = map(int, entry.split("\t")[2:5])
        line, column = np.divmod(offsets[:, None] + _AROUND, line_bases)
        return np.asarray(np.memmap(path, np.uint8, "r"))[first_byte + line * line_bytes + column]

    def _letters_by_window(self, contig: str, offsets: NDArray[np.int64]) -> Codes:
        letters = np.empty((len(offsets), 3), np.uint8)
        order = np.argsort(offsets)
        for rows in np.split(order, np.flatnonzero(np.diff(offsets[order] // _WINDOW)) + 1):
            first, last = int(offsets[rows[0]]) - 1, int(offsets[rows[-1]]) + 1
            window = np.frombuffer(self._fasta.fetch(contig, first, last + 1).encode(), np.uint8)
            letters[rows] = window[offsets[rows, None] - first + _AROUND]
        return letters
