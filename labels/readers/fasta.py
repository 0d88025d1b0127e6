"""Reference sequence, from a whole genome or from loci named like ``16:68766195-68871444``."""

import re
import shutil
import tempfile
import weakref
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from xopen import xopen

from labels.builds import BuildClue, contig_clues
from labels.core.errors import InputError
from labels.genome import canonical_chrom, parse_build

MAX_BYTES = 8 << 30
_LOCUS = re.compile(r"(.+):(\d+)-\d+")


class _Piece(NamedTuple):
    name: str
    start: int
    end: int


class Reference:
    """Random access to a FASTA file. One without an index is indexed in a temporary folder."""

    def __init__(self, path: str | PathLike[str]) -> None:
        import pysam

        self.path = Path(path)
        pysam.set_verbosity(0)
        try:
            with xopen(self.path, "rb", threads=0) as stream:
                title = stream.readline(1000).decode(errors="replace")
            if not title.startswith(">"):
                raise ValueError("it does not start with '>'")
            self._fasta = pysam.FastaFile(str(self._indexable()))
        except (OSError, ValueError, EOFError) as error:
            raise InputError(
                path,
                problem=f"this cannot be read as FASTA: {error}",
                fix="Give the FASTA file that the reads were aligned to.",
            ) from error
        lengths = dict(zip(self._fasta.references, self._fasta.lengths, strict=True))
        self._pieces: dict[str, list[_Piece]] = {}
        for name, length in lengths.items():
            locus = _LOCUS.fullmatch(name)
            chrom, start = (locus[1], int(locus[2])) if locus else (name, 1)
            piece = _Piece(name, start, start + length - 1)
            self._pieces.setdefault(canonical_chrom(chrom), []).append(piece)
        self.clues = contig_clues(lengths, self.path)
        if not self.clues and (build := parse_build(title)):
            self.clues = [BuildClue(build, str(self.path), f"its title names {build}")]

    def covers(self, chrom: str, start: int, end: int) -> bool:
        return self._piece(chrom, start, end) is not None

    def fetch(self, chrom: str, start: int, end: int) -> str:
        """Upper-case bases from ``start`` to ``end``, 1-based; empty if the file lacks any."""
        piece = self._piece(chrom, start, end)
        if piece is None or end < start:
            return ""
        try:
            return self._fasta.fetch(piece.name, start - piece.start, end - piece.start + 1).upper()
        except (ValueError, OSError) as error:
            raise InputError(
                self.path,
                problem=f"{chrom}:{start}-{end} cannot be read, so the file or its .fai index is damaged",
                fix="Copy it again, and index it anew with samtools faidx.",
            ) from error

    def _piece(self, chrom: str, start: int, end: int) -> _Piece | None:
        pieces = self._pieces.get(chrom, ())
        return next((piece for piece in pieces if piece.start <= start and end <= piece.end), None)

    def _indexable(self) -> Path:
        """htslib writes an index beside the file it opens, and cannot seek in plain gzip."""
        if Path(f"{self.path}.fai").exists():
            return self.path
        folder = tempfile.mkdtemp(prefix="genoslide-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        copy = Path(folder) / "reference.fa"
        if self.path.suffix not in (".gz", ".bgz"):
            copy.symlink_to(self.path.absolute())
            return copy
        with xopen(self.path, "rb", threads=0) as source, copy.open("wb") as target:
            while block := source.read(1 << 22):
                target.write(block)
                if target.tell() > MAX_BYTES:
                    raise ValueError(f"it unpacks to more than {MAX_BYTES >> 30} GB")
        return copy
