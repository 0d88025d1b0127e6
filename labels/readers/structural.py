"""Structural variants from VCF, BEDPE and cBioPortal files, as one table of junctions."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import pandas as pd

from labels.builds import BuildClue, position_clues
from labels.core.errors import InputError
from labels.core.files import TABLE_SUFFIXES, Source, Sources, as_list, expand
from labels.core.headers import Layouts
from labels.core.ids import PATIENT_COLUMNS, SAMPLE_COLUMNS
from labels.core.numbers import MISSING
from labels.core.progress import progress
from labels.core.tables import Table, open_table
from labels.genome import canonical_chroms, parse_build
from labels.readers.cbioportal import read_case_list
from labels.readers.junctions import CONNECTIONS, Breakend, Call, make_call
from labels.readers.naming import known_name, sample_from_path
from labels.readers.sv_vcf import read_sv_vcf
from labels.readers.vcf import is_vcf, read_header

_SAMPLE = (*SAMPLE_COLUMNS, *PATIENT_COLUMNS)
_BEDPE = ["chrom1", "start1", "end1", "chrom2", "start2", "end2", "name", "score", "strand1", "strand2"]
_DIALECTS: Layouts = {
    "BEDPE": [("chrom1", "chr1"), "start1", ("chrom2", "chr2"), "start2"],
    "positions": [("chrom1", "chr1"), "pos1", ("chrom2", "chr2"), "pos2"],
    "cBioPortal": [
        _SAMPLE,
        ("Site1_Chromosome", "Site1_Hugo_Symbol"),
        ("Site2_Chromosome", "Site2_Hugo_Symbol"),
    ],
}
_MAX_POSITION = 3e8
_CALL_SUFFIXES = (".vcf", ".bcf", ".bedpe")
# What Manta and SvABA write beside their somatic structural variants.
_WORKING_FILE = re.compile(r"candidate_?s|diploid_?sv|svaba\.(unfiltered|germline|somatic\.indel)", re.I)


@dataclass
class StructuralVariants:
    """``samples`` maps each tumour searched, with calls or without, to the name of its own file, if any."""

    calls: list[Call] = field(default_factory=list)
    samples: dict[str, str] = field(default_factory=dict)
    clues: list[BuildClue] = field(default_factory=list)
    filtered: int = 0

    @property
    def junctions(self) -> pd.DataFrame:
        """The calls, a row each."""
        types = {name: "str" if kind is str else kind for name, kind in Call.__annotations__.items()}
        return pd.DataFrame(self.calls, columns=list(types)).astype(types)


def read_structural_variants(
    sources: Sources,
    *,
    tumour_sample: Collection[str] = (),
    known: Collection[str] = (),
    roles: Mapping[str, str] | None = None,
) -> StructuralVariants:
    """Read SV calls. Calls that fail their caller's filter are counted and left out.

    ``known`` ids help to name a tumour whose file and column are named differently.
    """
    result = StructuralVariants()
    files = [file for source in as_list(sources) for file in _files_of(source, result)]
    for source in progress(files, what="SV files"):
        if isinstance(source, Path) and is_vcf(source):
            header = replace(read_header(source), roles=roles or {})
            found, samples, filtered = read_sv_vcf(header, tumour_sample, known)
            result.clues += header.clues
        else:
            table = _open(source)
            rows = _cbioportal(table) if table.dialect == "cBioPortal" else _bedpe(table, source, known)
            for chroms in (rows["chrom1"], rows["chrom2"]):
                odd = ~(chroms.isin(MISSING) | chroms.str.fullmatch(r"[A-Za-z0-9_.*:-]+"))
                table.refuse(chroms, odd, "{value} is not a chromosome", "Correct it.")
            found = list(_calls(rows[rows["passed"]]))
            samples = rows["sample_id"].tolist() or _named_by_file(table, source, known)
            filtered = len(rows) - len(found)
            result.clues += _clues(table, rows)
        own_file = isinstance(source, Path) and len(set(samples)) == 1
        result.samples |= dict.fromkeys(samples, sample_from_path(source) if own_file else "")
        result.calls += found
        result.filtered += filtered
    result.calls = list(dict.fromkeys(result.calls))
    return result


def _files_of(source: Source, result: StructuralVariants) -> list[Source]:
    """Of a folder, the final somatic calls. A cBioPortal study also lists the tumours that were searched."""
    files = expand(source, (*_CALL_SUFFIXES, *TABLE_SUFFIXES))
    if isinstance(source, pd.DataFrame) or not Path(source).is_dir():
        return files
    if study := [file for file in files if file.name.startswith("data_sv.txt")]:
        for file in (file for file in files if file.name == "cases_sv.txt"):
            result.samples |= dict.fromkeys(read_case_list(file), "")
        return study
    calls = [file for file in files if file.name.lower().removesuffix(".gz").endswith(_CALL_SUFFIXES)]
    return [file for file in calls if not _WORKING_FILE.search(file.name)] or calls or files


def _open(source: Source) -> Table:
    try:
        return open_table(source, dialects=_DIALECTS, what="table of structural variants")
    except InputError:
        # BEDPE needs no header, so only its name can say that a file is one.
        if not isinstance(source, Path) or ".bedpe" not in source.name.lower():
            raise
    if not source.stat().st_size:
        return open_table(pd.DataFrame(columns=_BEDPE))
    return open_table(source, names=_BEDPE)


def _named_by_file(table: Table, source: Source, known: Collection[str]) -> list[str]:
    """The tumour of a file that has no column of samples."""
    if table.find(*_SAMPLE):
        return []
    if not isinstance(source, Path):
        raise InputError(table.source, problem="it has no column sample_id", fix="Add one.")
    return [known_name(sample_from_path(source), known)]


def _bedpe(table: Table, source: Source, known: Collection[str]) -> pd.DataFrame:
    columns = {name: (name, name.replace("chrom", "chr")) for name in _BEDPE}
    one_based = table.dialect == "positions"
    if one_based:
        columns |= {name + side: ("pos" + side,) * 2 for name in ("start", "end") for side in "12"}
    rows = table.read(
        {
            **columns,
            "sample_id": _SAMPLE,
            "type": ("svclass", "svtype", "type"),
            "caller": "caller",
            "filter": "filter",
        }
    )
    named = _named_by_file(table, source, known)
    rows["sample_id"] = named[0] if named else table.filled(rows["sample_id"])
    for side in "12":
        start, end = (
            table.numbers(rows[name + side], integer=True, low=-1, high=_MAX_POSITION)
            for name in ("start", "end")
        )
        table.refuse(
            rows["start" + side],
            start.isna() & ~rows["chrom" + side].isin(MISSING),
            "a position is needed here",
            "Fill it in.",
        )
        start -= one_based
        # Starts are 0-based, and an interval is the caller's uncertainty about one break.
        rows["pos" + side] = ((start + 1 + end.fillna(start + 1).clip(lower=start + 1)) // 2).where(
            start >= 0, 0
        )
        strand = rows["strand" + side]
        table.refuse(
            strand,
            ~strand.isin(["+", "-", "*", *MISSING]),
            "{value} is not a strand",
            "Write +, - or a full stop.",
        )
        rows["strand" + side] = strand.where(strand.isin(["+", "-"]), "")
    return rows.assign(
        caller=rows["caller"].replace("", Path(table.source).name),
        passed=rows["filter"].str.upper().isin(["", ".", "PASS"]),
        gene1="",
        gene2="",
        germline=False,
        build="",
    )


def _cbioportal(table: Table) -> pd.DataFrame:
    sites = {"chrom": "Chromosome", "pos": "Position", "gene": "Hugo_Symbol"}
    rows = table.read(
        {
            **{f"{name}{side}": f"Site{side}_{column}" for name, column in sites.items() for side in "12"},
            "sample_id": _SAMPLE,
            "type": "Class",
            "connection": "Connection_Type",
            "status": "SV_Status",
            "build": "NCBI_Build",
        }
    )
    table.filled(rows["sample_id"])
    strands = rows["connection"].str.lower().map(CONNECTIONS).astype("str").fillna("")
    for side in "12":
        position = table.numbers(rows["pos" + side], integer=True, low=-1, high=_MAX_POSITION)
        rows["pos" + side] = position.fillna(0).clip(lower=0)
        rows["gene" + side] = rows["gene" + side].mask(rows["gene" + side].isin(MISSING), "")
    return rows.assign(
        strand1=strands.str[:1],
        strand2=strands.str[1:],
        caller="cBioPortal",
        passed=True,
        germline=rows["status"].str.upper() == "GERMLINE",
    )


def _breakends(rows: pd.DataFrame, side: str) -> Iterator[Breakend]:
    placed = (rows["pos" + side] > 0) & ~rows["chrom" + side].isin(MISSING)
    chroms, positions = (
        canonical_chroms(rows["chrom" + side]).where(placed, ""),
        rows["pos" + side].where(placed, 0),
    )
    columns = (chroms, positions.astype(int), rows["strand" + side], rows["gene" + side])
    return map(Breakend._make, zip(*(column.tolist() for column in columns), strict=True))


def _calls(rows: pd.DataFrame) -> Iterator[Call]:
    sample, caller, kind, germline = (
        rows[name].tolist() for name in ("sample_id", "caller", "type", "germline")
    )
    return map(make_call, sample, caller, _breakends(rows, "1"), _breakends(rows, "2"), kind, germline)


def _clues(table: Table, rows: pd.DataFrame) -> list[BuildClue]:
    builds = sorted(filter(None, {parse_build(name) for name in rows["build"].unique()}))
    ends = pd.concat(rows[[f"chrom{side}", f"pos{side}"]].set_axis(["chrom", "pos"], axis=1) for side in "12")
    highest = ends.groupby(canonical_chroms(ends["chrom"]).to_numpy())["pos"].max()
    last = {str(chrom): int(pos) for chrom, pos in highest.items()}
    stated = [BuildClue(build, table.source, f"its NCBI_Build column says {build}") for build in builds]
    return stated + position_clues(last, table.source)
