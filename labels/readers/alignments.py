"""Aligned reads from BAM or CRAM, fetched by index at a few windows."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from labels.alleles import Allele
from labels.builds import contig_clues
from labels.core.errors import InputError
from labels.genome import canonical_chrom
from labels.readers.naming import is_placeholder, sample_from_path

Window = tuple[int, int]

MAX_READS = 5_000_000
_UNUSABLE = 0x4 | 0x100 | 0x200 | 0x400 | 0x800  # Unmapped, secondary, failed, duplicate, supplementary.
_ALIGNED, _INSERTED, _DELETED, _SKIPPED, _CLIPPED = (0, 7, 8), 1, 2, 3, 4


class Read(NamedTuple):
    """An aligned read, one letter a reference base: ``-`` is deleted, ``N`` unreliable or skipped."""

    fragment: str
    reverse: bool
    start: int
    bases: str
    indels: tuple[Allele, ...]

    @property
    def end(self) -> int:
        return self.start + len(self.bases) - 1


class Alignments:
    """One indexed file of one sample. It is open only while it is being read."""

    def __init__(self, path: Path, reference: Path | None = None) -> None:
        self.path, self._reference = path, reference
        with self._open() as file:
            if not file.has_index():
                raise InputError(
                    path, problem="there is no index beside it", fix=f"Run: samtools index {path.name}"
                )
            self._contigs = {canonical_chrom(name): name for name in file.references}
            self.clues = contig_clues(dict(zip(file.references, file.lengths, strict=True)), path)
            named = set(re.findall(r"^@RG\t(?:.*\t)?SM:([^\t\n]+)", str(file.header), re.MULTILINE))
        if len(named) > 1:
            raise InputError(
                path,
                problem=f"it holds the reads of {len(named)} samples",
                fix="Split it by sample: samtools split.",
            )
        self.names = [*(name for name in named if not is_placeholder(name)), sample_from_path(path)]

    def has(self, chrom: str) -> bool:
        return chrom in self._contigs

    def reads(
        self, chrom: str, windows: Sequence[Window], min_mapping_quality: int, min_base_quality: int
    ) -> Iterator[Read]:
        """Each usable read that overlaps one of the windows, which ascend and do not overlap."""
        if not self.has(chrom):
            return
        # Turns a base's quality into the bits that make its letter lower case.
        unreliable = bytes(0x20 * (quality < min_base_quality) for quality in range(256))
        count = covered_to = 0
        with self._open() as file:
            if file.is_cram:
                self._check_reference(self._contigs[chrom])
            for start, end in windows:
                for record in self._fetch(file, self._contigs[chrom], start, end):
                    if record.flag & _UNUSABLE or record.mapping_quality < min_mapping_quality:
                        continue
                    if record.reference_start >= covered_to and record.query_length and record.cigartuples:
                        count += 1
                        yield _laid_on_reference(record, unreliable)
                    if count > MAX_READS:
                        raise InputError(
                            self.path,
                            problem=f"it has over {MAX_READS:,} reads at one gene",
                            fix="Mark duplicates, or downsample it.",
                        )
                covered_to = end

    def _fetch(self, file: Any, contig: str, start: int, end: int) -> Iterator[Any]:
        try:
            yield from file.fetch(contig, max(0, start - 1), end)
        except (OSError, ValueError) as error:
            raise InputError(
                self.path,
                problem=f"its reads at {contig}:{start}-{end} cannot be decoded ({error})",
                fix="Copy and index it again. A CRAM needs the --reference that it was written with.",
            ) from error

    def _open(self) -> Any:
        import pysam

        pysam.set_verbosity(0)
        with self.path.open("rb") as file:
            is_cram = file.read(4) == b"CRAM"
        if is_cram:
            self._check_reference()
        try:
            return pysam.AlignmentFile(
                str(self.path), reference_filename=str(self._reference) if is_cram else None
            )
        except (OSError, ValueError) as error:
            raise InputError(
                self.path,
                problem=f"this cannot be read as BAM or CRAM ({error})",
                fix="Copy or download it again.",
            ) from error

    def _check_reference(self, contig: str = "") -> None:
        """Without its sequence at hand, htslib would look for it wherever the CRAM's header points."""
        index = Path(f"{self._reference}.fai")
        if not (
            self._reference and index.exists() and (not contig or f"\n{contig}\t" in f"\n{index.read_text()}")
        ):
            raise InputError(
                self.path,
                problem="a CRAM cannot be decoded without the indexed FASTA that it was written with",
                fix="Give that file as --reference, with its .fai beside it (samtools faidx).",
            )


def _laid_on_reference(record: Any, unreliable: bytes) -> Read:
    sequence = _masked(record.query_sequence, record.query_qualities, unreliable)
    start = record.reference_start + 1
    pieces, indels, at, pos = [], [], 0, start
    for operation, length in record.cigartuples:
        if operation in _ALIGNED:
            pieces.append(sequence[at : at + length])
            at, pos = at + length, pos + length
        elif operation in (_DELETED, _SKIPPED):
            pieces.append("-N"[operation == _SKIPPED] * length)
            if operation == _DELETED:
                indels.append(Allele(pos, pos + length - 1, "N" * length, "-"))
            pos += length
        elif operation in (_INSERTED, _CLIPPED):
            if operation == _INSERTED:
                indels.append(Allele(pos - 1, pos, "-", record.query_sequence[at : at + length]))
            at += length
    return Read(record.query_name, record.is_reverse, start, "".join(pieces), tuple(indels))


_LOWER_TO_N = bytes(ord("N") if chr(code).islower() else code for code in range(256))


def _masked(sequence: str, qualities: Any, unreliable: bytes) -> str:
    """The bases, with N for each of low quality. Whole reads are handled at once, as integers, for speed."""
    if qualities is None:
        return sequence
    marked = int.from_bytes(sequence.encode()) | int.from_bytes(qualities.tobytes().translate(unreliable))
    return marked.to_bytes(len(sequence)).translate(_LOWER_TO_N).decode()
