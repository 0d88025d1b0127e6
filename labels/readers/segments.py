"""Allele-specific copy-number segments from any caller, as one frame.

| Column | Meaning |
| --- | --- |
| sample_id | as the file gives it, or from the file's name |
| chrom start end | 1-based and inclusive; sorted within a sample's chromosome |
| total_cn minor_cn | whole numbers as floats, NaN where unknown; a total of 0 or 1 implies minor 0 |
| cell_fraction | share of all cells, normal ones included, in this state (FACETS); else NaN |
| log_ratio | only from files without allele-specific copy number; else NaN |
| source | the file |
"""

import re
from dataclasses import dataclass, field
from math import nan
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from labels.builds import BuildClue, position_clues
from labels.core.errors import InputError, listing
from labels.core.files import TABLE_SUFFIXES, Source, Sources, as_list, expand
from labels.core.headers import aliases
from labels.core.progress import progress, warn
from labels.core.tables import Table, open_table
from labels.genome import canonical_chroms
from labels.readers import purity
from labels.readers.columns import ColumnNames, column_names, map_distinct
from labels.readers.naming import sample_from_path, tumour_of_pair
from labels.readers.segment_dialects import ASCAT_NGS_COLUMNS, DIALECTS, USER_COLUMNS, Dialect, dialects_with
from labels.readers.vcf import Records, is_vcf, parse_info, read_header
from labels.readers.vcf_annotations import largest

_NUMBERS = ("start", "end", "total_cn", "minor_cn", "cell_fraction", "log_ratio")
_SUFFIXES = (*TABLE_SUFFIXES, ".cncf", ".cns", ".seg", ".out", ".vcf")
_SEGMENT_FILE = re.compile(r"cncf|segments|segtab|cnv\.somatic|\.call\.cns|caveman\.csv", re.I)
# What callers write beside their segments.
_COMPANION = re.compile(
    r"\.seg(\.gz)?$|(arm|gene)_level|[._]qc\.|segments_raw|alternative_solutions|_mutations\.txt"
    r"|purple\.(cnv\.gene|cnv\.germline|segment|purity\.range|driver|sv|somatic|germline)|(?<!\.call)\.cns",
    re.I,
)


@dataclass(frozen=True)
class Segments:
    """``purity`` is the frame of ``read_purity``, from whatever came with the segments."""

    table: pd.DataFrame
    purity: pd.DataFrame
    clues: list[BuildClue]


def read_segments(source: Sources, *, require_alleles: bool = True, columns: ColumnNames = None) -> Segments:
    """Read segment files, folders of callers' output, or DataFrames.

    Of FACETS' two runs the finer, ``_hisens``, is used. A file that cannot show LOH is refused unless
    ``require_alleles`` is false. ``columns`` names the columns of a table that no dialect fits.
    """
    names = column_names(columns, USER_COLUMNS, "--segment-column")
    reader = _Reader(dialects_with(names), require_alleles)
    for item in as_list(source):
        files = expand(item, _SUFFIXES)
        if isinstance(item, pd.DataFrame) or not Path(item).is_dir():
            reader.read(files[0])
        else:
            reader.read_folder(files)
    return reader.result()


@dataclass
class _Reader:
    """Gathers bare arrays, since a frame for each of a thousand small files costs more than reading them."""

    dialects: dict[str, Dialect]
    require_alleles: bool
    parts: list[dict[str, Any]] = field(default_factory=list)
    estimates: list[purity.Estimate] = field(default_factory=list)
    clues: list[BuildClue] = field(default_factory=list)
    named_in_file: dict[str, str] = field(default_factory=dict)

    def read_folder(self, files: list[Path]) -> None:
        estimates = {file for file in files if purity.PURITY_FILE.search(file.name)}
        tables = [file for file in files if file not in estimates]
        tables = [file for file in tables if not _COMPANION.search(file.name)] or tables
        names = {file.name for file in tables}
        tables = [file for file in tables if not _has_finer_run(file.name, names)]
        recognised = any(_SEGMENT_FILE.search(file.name) for file in tables)
        skipped = []
        for file in progress(tables, what="Segment files", unit="file"):
            try:
                self.read(file)
            except InputError:
                if not recognised or _SEGMENT_FILE.search(file.name):
                    raise
                skipped.append(file.name)
        if skipped:
            warn(f"Left aside, as they do not read as segments: {listing(skipped)}.")
        for file in sorted(estimates):
            self.read(file)

    def read(self, source: Source) -> None:
        if isinstance(source, Path) and purity.PURITY_FILE.search(source.name):
            for estimate in purity.read_estimates(source, {}):
                sample = self.named_in_file.get(estimate.sample_id, estimate.sample_id)
                self.estimates.append(estimate._replace(sample_id=sample))
        elif isinstance(source, Path) and is_vcf(source):
            self._read_cnv_facets(source)
        else:
            self._read_table(source)

    def _open(self, source: Source) -> tuple[Table, Dialect]:
        if isinstance(source, Path) and re.search(r"caveman\.csv", source.name):
            return open_table(source, names=ASCAT_NGS_COLUMNS), DIALECTS["ascatNgs"]
        layouts = {name: list(dialect.identifying.values()) for name, dialect in self.dialects.items()}
        table = open_table(source, dialects=layouts, what="segment table (see --segment-column)")
        dialect = self.dialects[table.dialect]
        if dialect.lacks and self.require_alleles:
            raise InputError(
                table.source,
                problem=f"this file cannot show loss of heterozygosity (LOH): {dialect.lacks}",
                fix="Give segments from FACETS, ASCAT, Sequenza, PURPLE, CNVkit with SNPs or ABSOLUTE, "
                "or name the file's minor-allele column with --segment-column minor_cn=COLUMN.",
            )
        return table, dialect

    def _read_table(self, source: Source) -> None:
        table, dialect = self._open(source)
        wanted = {**purity.COLUMNS, **(dialect.optional or {}), **dialect.identifying}
        present = {name: names for name, names in wanted.items() if table.find(*aliases(names))}
        rows = table.read(present)
        if rows.empty:
            return
        values = {n: _numbers(table, rows[n]) for n in present if n not in (*purity.COLUMNS, "chrom")}
        rows, values = _forward_rows(table, rows, values)
        values["start"] = values["start"] + dialect.zero_based
        total, minor = (np.floor(copies.clip(0) + 0.5) for copies in dialect.copies(values))
        if (minor > total + 1).any() or ("PURPLE" not in table.dialect and (minor > total).any()):
            table.refuse(rows["minor_cn"], minor > total, "{value} is above the total", "Check the columns.")
        values |= {"total_cn": total, "minor_cn": minor}
        blank = pd.Series("", rows.index, dtype="str")
        samples = purity.sample_ids(table, rows.get("sample_id", blank), source, "--segment-column")
        if isinstance(source, Path) and "sample_id" in rows and samples.nunique() == 1:
            self.named_in_file[sample_from_path(source)] = tumour_of_pair(samples.iloc[0])
        if "purity" in rows:
            first = rows.reindex(columns=["purity", "ploidy"], fill_value="")[~samples.duplicated()]
            self.estimates += purity.table_estimates(table, first, samples[first.index])
        self._add(table.source, samples, table.filled(rows["chrom"]), values)

    def _read_cnv_facets(self, path: Path) -> None:
        header = read_header(path)
        if not header.info("TCN_EM"):
            raise InputError(
                path,
                problem="this VCF has no TCN_EM field, so it is not from cnv_facets",
                fix="Give the copy-number caller's segment table.",
            )
        chroms, rows = [], []
        for line, fields in Records(header):
            info = parse_info(fields[7])
            row = [largest([info.get(key, "")]) for key in ("END", "TCN_EM", "LCN_EM", "CF_EM")]
            if not int(fields[1]) - 1 <= row[0] < 2**31 or row[2] > row[1] or min(row[1:3]) < 0:
                problem = "END or the copy numbers are missing or impossible"
                raise InputError(
                    path, line=line, problem=problem, fix="Give the file as cnv_facets wrote it."
                )
            chroms.append(fields[0])
            rows.append([max(1, int(fields[1]) - 1), *row])
        sample = sample_from_path(path)
        values = dict(zip(_NUMBERS, np.array(rows, dtype=float).reshape(-1, 5).T, strict=False))
        self._add(
            str(path), pd.Series([sample] * len(rows), dtype="str"), pd.Series(chroms, dtype="str"), values
        )
        self.estimates += purity.keyed_estimates(path, sample)
        self.clues += header.clues

    def _add(self, source: str, samples: pd.Series, chroms: pd.Series, values: dict[str, np.ndarray]) -> None:
        numbers = np.column_stack([values.get(name, np.full(len(chroms), nan)) for name in _NUMBERS])
        self.parts.append({"source": source, "sample_id": samples, "chrom": chroms, "numbers": numbers})

    def result(self) -> Segments:
        nothing = pd.Series([], dtype="str")
        numbers = np.concatenate([np.empty((0, len(_NUMBERS))), *(part["numbers"] for part in self.parts)])
        sources = pd.array([part["source"] for part in self.parts], dtype="str")
        text = {
            n: pd.concat([nothing, *(part[n] for part in self.parts)], ignore_index=True)
            for n in ("sample_id", "chrom")
        }
        table = pd.DataFrame(
            {
                "sample_id": map_distinct(text["sample_id"], tumour_of_pair),
                "chrom": canonical_chroms(text["chrom"]),
                **dict(zip(_NUMBERS, numbers.T, strict=True)),
                "source": sources.repeat([len(part["numbers"]) for part in self.parts]),
            }
        ).astype({"start": "int64", "end": "int64"})
        total, minor = table["total_cn"], table["minor_cn"]
        table["minor_cn"] = minor.mask(minor > total - minor, (total - minor).clip(0)).mask(total <= 1, 0)
        coarse = text["sample_id"].str.endswith("_purity") | table["source"].str.contains(r"_purity\.[^/]*$")
        if coarse.any():
            table = table[~(coarse & table["sample_id"].isin(table.loc[~coarse, "sample_id"].unique()))]
        table = _sorted_without_repeats(table)
        return Segments(table, purity.purity_frame(self.estimates), self.clues + _end_clues(table))


def _forward_rows(
    table: Table, rows: pd.DataFrame, values: dict[str, np.ndarray]
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Sequenza now and then ends a segment before its start. From any other caller that is an error."""
    backward = values["end"] < values["start"]
    if not backward.any():
        return rows, values
    if table.dialect not in ("Sequenza", "scarHRD") or backward.mean() > 0.05:
        table.refuse(rows["end"], backward, "{value} lies before the segment's start", "Correct the row.")
    warn(f"{table.source}: left out line {listing(rows.index[backward])}, which ends before it starts.")
    return rows[~backward], {name: column[~backward] for name, column in values.items()}


def _has_finer_run(name: str, names: set[str]) -> bool:
    return "_purity." in name and name.replace("_purity.", "_hisens.") in names


def _numbers(table: Table, text: pd.Series) -> np.ndarray:
    if text.name in ("start", "end"):
        return table.numbers(text, integer=True, required=True, low=0, high=2**31).to_numpy()
    # PURPLE's fits dip a little below zero.
    floor = -np.inf if text.name in ("log_ratio", "baf") or "PURPLE" in table.dialect else 0
    return table.numbers(text, low=floor).to_numpy()


def _sorted_without_repeats(table: pd.DataFrame) -> pd.DataFrame:
    """Two files may share a tumour's genome between them, but not each give a profile of it."""
    keys = [pd.factorize(table[name], sort=True)[0] for name in ("sample_id", "chrom", "source")]
    numbers = table[list(_NUMBERS[:4])].fillna(-1).to_numpy()
    order = np.lexsort((*numbers.T[::-1], keys[1], keys[0]))
    sample, chrom, source, numbers = (values[order] for values in (*keys, numbers))
    follows = (sample[1:] == sample[:-1]) & (chrom[1:] == chrom[:-1])
    repeat = follows & (numbers[1:] == numbers[:-1]).all(axis=1)
    rival = follows & ~repeat & (source[1:] != source[:-1]) & (numbers[1:, 0] < numbers[:-1, 1])
    if rival.any():
        first, second = (table.iloc[order[rival.argmax() + step]] for step in (0, 1))
        raise InputError(
            second["source"],
            problem=f"{second['sample_id']} already has other segments on chromosome {second['chrom']}, "
            f"from {first['source']}",
            fix="Give one copy-number profile for each tumour.",
        )
    return table.take(np.delete(order, np.flatnonzero(repeat) + 1)).reset_index(drop=True)


def _end_clues(table: pd.DataFrame) -> list[BuildClue]:
    by_source: dict[str, dict[str, int]] = {}
    ends = table.groupby(["source", "chrom"], sort=False)["end"].max()
    for (source, chrom), end in zip(ends.index.tolist(), ends.tolist(), strict=True):
        by_source.setdefault(source, {})[chrom] = end
    return [clue for source, last in by_source.items() for clue in position_clues(last, source)]
