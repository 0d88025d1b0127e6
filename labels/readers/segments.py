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

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from labels.builds import BuildClue, position_clues
from labels.core.errors import InputError, listing
from labels.core.files import Source, Sources, as_list, expand
from labels.core.headers import aliases
from labels.core.progress import progress, warn
from labels.core.tables import Table, open_table
from labels.genome import canonical_chroms
from labels.readers import purity
from labels.readers.columns import ColumnNames, column_names, map_distinct
from labels.readers.naming import tumour_of_pair
from labels.readers.segment_dialects import ASCAT_NGS_COLUMNS, DIALECTS, USER_COLUMNS, Dialect, dialects_with
from labels.readers.segment_files import ASCAT_NGS_FILE, folder_files, read_cnv_facets
from labels.readers.stack import Opened, Stack, stacks
from labels.readers.vcf import is_vcf, read_header

_TYPES = {
    **dict.fromkeys(["sample_id", "chrom"], "str"),
    **dict.fromkeys(["start", "end"], "int64"),
    **dict.fromkeys(["total_cn", "minor_cn", "cell_fraction", "log_ratio"], "float64"),
    "source": "str",
}
# Within one profile, the rows of a gene-level table overlap, as do a few of Sequenza's segments.
_LONGEST_OVERLAP_BP = 5_000_000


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
    reader = _Reader(dialects_with(column_names(columns, USER_COLUMNS, "--segment-column")), require_alleles)
    for item in as_list(source):
        if isinstance(item, pd.DataFrame) or not Path(item).is_dir():
            reader.open(expand(item)[0])
        else:
            reader.open_folder(Path(item))
    return reader.read()


class _Reader:
    def __init__(self, dialects: dict[str, Dialect], require_alleles: bool) -> None:
        self.dialects, self.require_alleles = dialects, require_alleles
        self.layouts = {name: list(dialect.identifying.values()) for name, dialect in dialects.items()}
        self.opened: list[Opened] = []
        self.parts: list[pd.DataFrame] = []
        self.estimates: list[purity.Estimate] = []
        self.clues: list[BuildClue] = []
        self.named_in_file: dict[str, str] = {}

    def open_folder(self, folder: Path) -> None:
        skipped = []
        for file, needed in progress(folder_files(folder).items(), what="Segment files", unit="file"):
            try:
                self.open(file)
            except InputError:
                if estimates := _purity_beside(file):
                    self.estimates += estimates
                elif needed:
                    raise
                else:
                    skipped.append(file.name)
        if skipped:
            warn(f"Left aside, as they do not read as segments: {listing(skipped)}.")

    def open(self, source: Source) -> None:
        if isinstance(source, Path) and purity.PURITY_FILE.search(source.name):
            self.estimates += purity.read_estimates(source, {})
        elif isinstance(source, Path) and is_vcf(source):
            header = read_header(source)
            self.parts.append(read_cnv_facets(header))
            self.estimates += purity.read_estimates(source, {})
            self.clues += header.clues
        elif isinstance(source, Path) and ASCAT_NGS_FILE.search(source.name):
            self.opened.append((source, open_table(source, names=ASCAT_NGS_COLUMNS)))
        else:
            table = open_table(source, dialects=self.layouts, what="segment table (see --segment-column)")
            if self.require_alleles and (lacks := self.dialects[table.dialect].lacks):
                raise InputError(
                    table.source,
                    problem=f"this file cannot show loss of heterozygosity (LOH): {lacks}",
                    fix="Give segments from FACETS, ASCAT, Sequenza, PURPLE, CNVkit with SNPs or ABSOLUTE, "
                    "or name the file's minor-allele column with --segment-column minor_cn=COLUMN.",
                )
            self.opened.append((source, table))
            if isinstance(source, Path):
                self.estimates += purity.keyed_estimates(table.preamble, source)

    def read(self) -> Segments:
        for stack in stacks(self.opened):
            self._read_stack(stack, self.dialects.get(stack.dialect, DIALECTS["ascatNgs"]))
        parts = [part.reindex(columns=list(_TYPES)).astype(_TYPES) for part in self.parts or [pd.DataFrame()]]
        table = _tidied(pd.concat(parts, ignore_index=True))
        # A purity file takes the id that the segments of the same name give their tumour.
        named = self.named_in_file
        estimates = (e._replace(sample_id=named.get(e.sample_id, e.sample_id)) for e in self.estimates)
        return Segments(table, purity.purity_frame(estimates), self.clues + _end_clues(table))

    def _read_stack(self, table: Stack, dialect: Dialect) -> None:
        wanted = {**purity.COLUMNS, **(dialect.optional or {}), **dialect.identifying}
        present = {name: names for name, names in wanted.items() if table.find(*aliases(names))}
        rows = table.read({"sample_id": wanted["sample_id"], **present})
        values = {n: _numbers(table, rows[n]) for n in present if n not in (*purity.COLUMNS, "chrom")}
        rows, values = _forward_rows(table, rows, values)
        total, minor = (np.floor(copies.clip(0) + 0.5) for copies in dialect.copies(values))
        # Rounding PURPLE's fractions apart can lift the minor allele just above the total.
        above = minor > total + ("PURPLE" in table.dialect)
        table.refuse(
            rows.get("minor_cn", rows["chrom"]), above, "{value} is above the total", "Check the columns."
        )
        values |= {"start": values["start"] + dialect.zero_based, "total_cn": total, "minor_cn": minor}
        samples = purity.sample_ids(table, rows["sample_id"], "--segment-column")
        firsts = samples[~samples.duplicated()]
        if "sample_id" in present:
            alone = firsts[~pd.Index(table.files(firsts.index)).duplicated(keep=False)]
            self.named_in_file.update(
                zip(table.file_samples(alone.index), map(tumour_of_pair, alone), strict=True)
            )
        if "purity" in present:
            estimates = rows.loc[firsts.index].reindex(columns=["purity", "ploidy"], fill_value="")
            self.estimates += purity.table_estimates(table, estimates, firsts)
        text = {
            "sample_id": samples,
            "chrom": table.filled(rows["chrom"]),
            "source": table.sources(rows.index),
        }
        self.parts.append(pd.DataFrame(text | values))


def _purity_beside(file: Path) -> list[purity.Estimate]:
    """What a table such as ``purity.tsv`` holds; nothing for a file of another name or other columns."""
    if "purity" not in file.name.lower() or "cncf" in file.name:
        return []
    try:
        open_table(file, [purity.COLUMNS["purity"]])
    except InputError:
        return []
    return list(purity.read_estimates(file, {}))


def _tidied(table: pd.DataFrame) -> pd.DataFrame:
    total, minor = table["total_cn"], table["minor_cn"]
    in_coarse_file = map_distinct(table["source"], lambda source: "_purity." in Path(source).name, "bool")
    coarse = table["sample_id"].str.endswith("_purity") | in_coarse_file
    table = table.assign(
        sample_id=map_distinct(table["sample_id"], tumour_of_pair),
        chrom=canonical_chroms(table["chrom"]),
        minor_cn=minor.mask(minor > total - minor, (total - minor).clip(0)).mask(total <= 1, 0),
    )
    if coarse.any():
        table = table[~(coarse & table["sample_id"].isin(table.loc[~coarse, "sample_id"].unique()))]
    return _sorted_without_repeats(table)


def _forward_rows(
    table: Stack, rows: pd.DataFrame, values: dict[str, np.ndarray]
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """Sequenza now and then ends a segment before its start. From any other caller that is an error."""
    backward = values["end"] < values["start"]
    if not backward.any():
        return rows, values
    if table.dialect not in ("Sequenza", "scarHRD") or backward.mean() > 0.05:
        table.refuse(rows["end"], backward, "{value} lies before the segment's start", "Correct the row.")
    places = (f"{source} line {line}" for source, line in map(table.place, rows.index[backward]))
    warn(f"Left out segments that end before they start: {listing(places, 3)}.")
    return rows[~backward], {name: column[~backward] for name, column in values.items()}


def _numbers(table: Table, text: pd.Series) -> np.ndarray:
    if text.name in ("start", "end"):
        return table.numbers(text, integer=True, required=True, low=0, high=2**31).to_numpy()
    # PURPLE's fits dip a little below zero.
    floor = -np.inf if text.name in ("log_ratio", "baf") or "PURPLE" in table.dialect else 0
    return table.numbers(text, low=floor).to_numpy()


def _sorted_without_repeats(table: pd.DataFrame) -> pd.DataFrame:
    """Files may share a tumour's genome between them, but not give two profiles of it."""
    keys = [pd.factorize(table[name], sort=True)[0] for name in ("sample_id", "chrom", "source")]
    numbers = table[["start", "end", "total_cn", "minor_cn"]].fillna(-1).to_numpy()
    # One key sorts several times faster than six, which are needed only where segments share a start.
    place = ((keys[0] * (keys[1].max(initial=0) + 1) + keys[1]) << 32) + numbers[:, 0].astype(np.int64)
    order = place.argsort(kind="stable")
    if (np.diff(place[order]) == 0).any():
        order = np.lexsort((*numbers.T[:0:-1], place))
    sample, chrom, source, numbers = (values[order] for values in (*keys, numbers))
    follows = (sample[1:] == sample[:-1]) & (chrom[1:] == chrom[:-1])
    repeat = follows & (numbers[1:] == numbers[:-1]).all(axis=1)
    overlap = np.minimum(numbers[1:, 1], numbers[:-1, 1]) - numbers[1:, 0]
    rival = follows & ~repeat & (overlap > _LONGEST_OVERLAP_BP * (source[1:] == source[:-1]))
    if rival.any():
        first, second = (table.iloc[order[rival.argmax() + step]] for step in (0, 1))
        raise InputError(
            second["source"],
            problem=f"{second['sample_id']} already has other segments on chromosome {second['chrom']}, "
            f"from {first['source']}",
            fix="Give one copy-number profile for each tumour. If the file holds several tumours, name its "
            "id column with --segment-column sample_id=COLUMN.",
        )
    return table.take(np.delete(order, np.flatnonzero(repeat) + 1)).reset_index(drop=True)


def _end_clues(table: pd.DataFrame) -> list[BuildClue]:
    by_source: dict[str, dict[str, int]] = {}
    ends = table.groupby(["source", "chrom"], sort=False)["end"].max()
    for (source, chrom), end in zip(ends.index.tolist(), ends.tolist(), strict=True):
        by_source.setdefault(source, {})[chrom] = end
    return [clue for source, last in by_source.items() for clue in position_clues(last, source)]
