"""The frame of a VCF file: its header, whose sample is whose, and its records as text.

Files are scanned as text, because htslib refuses much of what pipelines write (log lines in the
header, no ``##fileformat``, extra columns) and because a record far from the genes of interest then
costs one split. Indexed files and BCF go through cyvcf2.
"""

import re
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from labels.builds import BuildClue, contig_clues
from labels.core.errors import InputError, listing
from labels.core.sample_rows import NORMAL, TUMOUR
from labels.genome import canonical_chrom, parse_build
from labels.readers.naming import is_normal, is_placeholder, is_tumour, known_name, sample_from_path
from labels.readers.text import read_lines

Regions = Mapping[str, list[tuple[int, int]]]

MAX_HEADER_LINES = 1_000_000
_BUILD_LINES = ("reference", "assembly", "SnpEffCmd", "VEP")


class Columns(NamedTuple):
    """Positions in ``Header.samples``."""

    tumours: list[int]
    normal: int | None


@dataclass
class Header:
    """``meta`` holds the values of the ``##`` lines by key, and ``roles`` the sample sheet's tissues."""

    path: Path
    meta: dict[str, list[str]]
    samples: list[str]
    lines: int
    roles: Mapping[str, str] = field(default_factory=dict)

    def values(self, key: str) -> list[str]:
        return self.meta.get(key, [])

    def info(self, name: str) -> str:
        """The line that defines an INFO field; empty if there is none."""
        return next((line for line in self.values("INFO") if line.startswith(f"<ID={name},")), "")

    @cached_property
    def clues(self) -> list[BuildClue]:
        contigs = (re.search(r"ID=([^,>]+).*length=(\d{1,12})\b", line) for line in self.values("contig"))
        if clues := contig_clues({m[1]: int(m[2]) for m in contigs if m}, self.path):
            return clues
        for key in (*_BUILD_LINES, "contig"):
            if build := parse_build(" ".join(self.values(key)[:1])):
                return [BuildClue(build, str(self.path), f"its ##{key} line names {build}")]
        return []

    def columns(self, chosen: Collection[str] = (), known: Collection[str] = ()) -> Columns:
        """Which samples are tumours: the ``chosen``, or as the header, names or ``known`` ids say."""
        pedigree = " ".join(self.values("PEDIGREE"))
        normals = self._among(
            [*self.values("normal_sample"), *re.findall(r"Original=([^,>]+)", pedigree)]
        ) or self._in_role(NORMAL, is_normal)
        rest = [i for i in range(len(self.samples)) if i not in normals]
        listed = [i for i in self._among(known) if i in rest]
        sage_pair = "sageVersion" in self.meta and len(self.samples) == 2
        named = [i for i in self._in_role(TUMOUR, is_tumour) if i in rest]
        if len(self.samples) > 2:
            # A column that nothing speaks for may be a further tumour, which must not be lost.
            inferred = rest if {*named, *listed} == {*rest} else []
        else:
            inferred = named or (listed if len(listed) == 1 else [])
        tumours = (
            self._among(chosen)
            or self._among([*self.values("tumor_sample"), *re.findall(r"Derived=([^,>]+)", pedigree)])
            or ([1] if sage_pair else [])
            or (rest if len(rest) == 1 else [])
            or inferred
            or ([0] if len(self.samples) == 1 and not self.values("normal_sample") else [])
        )
        if self.samples and not tumours:
            raise InputError(
                self.path,
                line=self.lines,
                problem=f"nothing says which of these columns is the tumour: {listing(self.samples, 20)}",
                fix="Name each tumour with --tumour-sample, or with a ##tumor_sample= line in the header.",
            )
        others = [i for i in range(len(self.samples)) if i not in tumours]
        paired = [i for i in normals if i in others] or (others if len(self.samples) == 2 else [])
        return Columns(tumours, paired[0] if len(paired) == 1 else None)

    def has_tumour(self, chosen: Collection[str] = ()) -> bool:
        """Whether a column is declared or named as a tumour."""
        named = any(is_tumour(_stem(name)) for name in self.samples)
        paired = self._in_role(TUMOUR, is_tumour) and len(self._in_role(NORMAL, is_normal)) == 1
        return named or bool(paired or self._among([*chosen, *self.values("tumor_sample")]))

    def sample_id(self, column: int | None, known: Collection[str] = ()) -> str:
        """A column's name; the file's, if the column's is ``TUMOR`` or only the file's is known."""
        from_file = known_name(sample_from_path(self.path), known)
        if column is None:
            return from_file
        name = self.samples[column]
        for line in self.values("SAMPLE"):
            given = re.search(r"(?:SampleName|NAME)=([^,>]+)", line)
            if given and line.startswith(f"<ID={name},"):
                name = given[1]
        if is_placeholder(name) and is_tumour(name) and len(declared := self.values("tumor_sample")) == 1:
            name = declared[0]
        name = _stem(name)
        only_file_known = name not in known and from_file in known and len(self.samples) <= 2
        return from_file if is_placeholder(name) or only_file_known else name

    def _in_role(self, role: str, by_name: Callable[[str], bool]) -> list[int]:
        """The columns that the sheet gives this role or, where it is silent, that are named so."""
        names = enumerate(map(_stem, self.samples))
        return [i for i, name in names if (self.roles[name] == role if name in self.roles else by_name(name))]

    def _among(self, names: Collection[str]) -> list[int]:
        return [i for i, name in enumerate(self.samples) if name in names or _stem(name) in names]


def _stem(name: str) -> str:
    """Some callers name a sample by the path of its reads."""
    return sample_from_path(Path(name)) if name.endswith((".bam", ".cram")) else name


def is_vcf(path: Path) -> bool:
    return re.search(r"\.(vcf(\.b?gz)?|bcf)$", path.name.lower()) is not None


def read_header(path: Path) -> Header:
    by_htslib = path.suffix == ".bcf" or _has_index(path)
    return parse_header(_htslib(path).raw_header.splitlines() if by_htslib else read_lines(path), path)


def _has_index(path: Path) -> bool:
    """An index much older than its file may be of an earlier version, and would hide records."""
    indexes = (Path(f"{path}.{kind}") for kind in ("tbi", "csi"))
    return any(index.exists() and index.stat().st_mtime > path.stat().st_mtime - 600 for index in indexes)


def parse_header(lines: Iterable[str], path: Path) -> Header:
    meta: dict[str, list[str]] = {}
    for number, line in zip(range(1, MAX_HEADER_LINES), lines, strict=False):
        if line.startswith("##"):
            key, _, value = line[2:].strip().partition("=")
            meta.setdefault(key, []).append(value)
        elif _is_column_line(line):
            return Header(path, meta, _sample_names(line.rstrip().split("\t")[9:]), number)
    raise InputError(
        path,
        problem="there is no tab-separated #CHROM line, so this is not a whole VCF file",
        fix="Give the file as the caller wrote it.",
    )


def _is_column_line(line: str) -> bool:
    return line[:7].upper() == "#CHROM\t"


def _sample_names(names: list[str]) -> list[str]:
    """Strelka and VarScan write two samples; what follows them was added by a later script."""
    return names[:2] if names[:2] == ["NORMAL", "TUMOR"] else names


@dataclass
class Records:
    """Iterates over (line number, fields) of a file's records.

    With ``regions`` or ``words``, only records that start in a region or hold a word are given,
    and without ``words`` an index is used if there is one; line numbers are then None.
    ``last_positions`` fills with the highest position seen on each chromosome.
    """

    header: Header
    regions: Regions | None = None
    words: Collection[str] = ()
    last_positions: dict[str, int] = field(default_factory=dict)

    def __iter__(self) -> Iterator[tuple[int | None, list[str]]]:
        path, regions, words = self.header.path, self.regions, self.words
        width = 9 + len(self.header.samples) if self.header.samples else 8
        chrom, name, last = "", None, 0
        spans: list[tuple[int, int]] = []
        for number, line in self._lines():
            try:
                contig, position, _ = line.split("\t", 2)
                pos = int(position)
            except ValueError:
                if line.isspace() or line.startswith("#"):
                    continue
                raise _broken(path, number, "this is not a record: it has no position") from None
            if contig != name:
                name, chrom = contig, canonical_chrom(contig)
                spans, last = (regions or {}).get(chrom, []), self.last_positions.get(chrom, 0)
            if pos > last:
                last = self.last_positions[chrom] = pos
            wanted = (
                regions is None
                or (spans and any(low <= pos <= high for low, high in spans))
                or (words and any(word in line for word in words))
            )
            if wanted or line[-1] != "\n":
                fields = line.rstrip("\r\n").split("\t")
                if len(fields) < width:
                    raise _broken(path, number, f"this record has {len(fields)} of {width} fields")
                if wanted:
                    yield number, [chrom, *fields[1:]]

    def _lines(self) -> Iterator[tuple[int | None, str]]:
        path = self.header.path
        if self.regions is not None and not self.words and _has_index(path):
            return ((None, line) for line in _fetch(path, self.regions))
        if path.suffix == ".bcf":
            return ((None, line) for line in _fetch(path, None))
        lines = enumerate(read_lines(path), start=1)
        for _, line in lines:
            if _is_column_line(line):
                break
        return lines


def _fetch(path: Path, regions: Regions | None) -> Iterator[str]:
    vcf = _htslib(path)
    try:
        if regions is None:
            yield from map(str, vcf)
            return
        for contig in vcf.seqnames:
            for low, high in regions.get(canonical_chrom(contig), ()):
                with warnings.catch_warnings(action="ignore"):  # of a contig that has no records
                    records = list(map(str, vcf(f"{contig}:{low}-{high}")))
                yield from records
    except Exception as error:  # cyvcf2 raises bare Exception
        raise _broken(path, None, f"htslib cannot read it or its index: {error}") from error
    finally:
        vcf.close()


def _htslib(path: Path) -> Any:
    import cyvcf2

    cyvcf2.cyvcf2.set_htslib_log_level(0)
    try:
        return cyvcf2.VCF(str(path))
    except Exception as error:  # cyvcf2 raises bare Exception
        raise _broken(path, None, f"htslib cannot open it: {error}") from error


def _broken(path: Path, line: int | None, problem: str) -> InputError:
    fix = "The file is cut short or was edited; get it again from the caller."
    return InputError(path, line=line, problem=problem, fix=fix)


def parse_info(text: str) -> dict[str, str]:
    """A record's INFO fields; a flag has an empty value."""
    return {key: value for key, _, value in (item.partition("=") for item in text.split(";"))}
