"""Small variants from MAF and VCF files, as one frame.

| Column | Meaning |
| --- | --- |
| sample_id | as the file gives it; a ``TUMOR`` column takes the file's name |
| chrom start end ref alt | as in a MAF: no anchor base, ``-`` for none, an insertion between start and end |
| gene | symbol; empty if the file has none |
| consequence, terms | a class of ``labels.consequences`` or ``unknown``, and the file's own words |
| depth ref_count alt_count | the tumour's reads; ``ref_count`` is those without the variant |
| filter, passed | the caller's words, and whether they let the call through |
| origin | ``somatic``, ``germline`` or ``unknown`` |
| context | reference bases round the variant, if the file has them |
| source | the file |

With ``annotations`` (the default) also: transcript, hgvs_c, hgvs_p (one letter a residue), vaf,
normal_depth, normal_alt_count, phase (equal for variants in cis), population_af (gnomAD, else ExAC),
clinvar, spliceai (largest delta score of this gene and allele) and spliceai_source.

Missing text is empty and missing numbers are NaN.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

import pandas as pd

from labels.builds import BuildClue, exon_clues
from labels.consequences import SEVERITY
from labels.core.errors import UsageError, listing
from labels.core.files import TABLE_SUFFIXES, Sources, as_list, expand
from labels.core.progress import progress, warn
from labels.genes import Gene
from labels.genome import Assay
from labels.readers import maf
from labels.readers.cbioportal import GenePanels, read_case_list
from labels.readers.columns import ColumnNames, column_names, map_distinct
from labels.readers.selection import Reading, Selection
from labels.readers.vcf import is_vcf
from labels.readers.vcf_calls import read_vcf

COLUMNS = {
    **dict.fromkeys(["sample_id", "chrom"], "str"),
    **dict.fromkeys(["start", "end"], "int64"),
    **dict.fromkeys(["ref", "alt", "gene", "consequence", "terms"], "str"),
    **dict.fromkeys(["depth", "ref_count", "alt_count"], "float64"),
    **dict.fromkeys(["filter", "origin", "context", "source"], "str"),
}
ANNOTATION_COLUMNS = {
    **dict.fromkeys(["transcript", "hgvs_c", "hgvs_p", "phase", "clinvar", "spliceai_source"], "str"),
    **dict.fromkeys(["vaf", "normal_depth", "normal_alt_count", "population_af", "spliceai"], "float64"),
}
VARIANT_KEY = ["sample_id", "chrom", "start", "ref", "alt"]

_SUFFIXES = (".maf", ".vcf", ".vcf.bgz", ".bcf")
_GERMLINE_FILE = re.compile(r"(^|[._-])germline[._-]", re.IGNORECASE)
_CHUNK_ROWS = 50_000
# MC3 tags amplified samples in the FILTER column; that says nothing against a call.
_HARMLESS_FILTERS = {"", ".", "pass", "passed", "na", "wga", "native_wga_mix"}
_MSK_IMPACT = re.compile(r"P-\d{7}-T\d\d-IM\d")


@dataclass(frozen=True)
class Mutations:
    """``variants`` has no repeats. ``counts`` has a row for every sequenced sample, even one with no variant:
    ``records`` (of a VCF read at some genes, only those there) and ``noncoding_calls``, which is false
    when the sample's file was stripped of silent and intronic calls. ``unread`` are the VCF columns that were
    not taken for tumours, and ``unnamed`` the files that give no gene symbols.
    """

    variants: pd.DataFrame
    counts: pd.DataFrame
    clues: list[BuildClue]
    assays: dict[Assay, str]
    repeats: int
    panels: GenePanels
    unread: set[str]
    unnamed: list[str]

    @property
    def samples(self) -> list[str]:
        return list(self.counts.index)


def read_mutations(
    source: Sources,
    genes: Iterable[str | Gene] | None = None,
    *,
    annotations: bool = True,
    germline: bool = False,
    tumour_sample: Collection[str] | None = (),
    known: Collection[str] = (),
    roles: Mapping[str, str] | None = None,
    columns: ColumnNames = None,
) -> Mutations:
    """Read MAFs, VCFs, folders of them, a cBioPortal study folder or DataFrames.

    ``genes`` keeps only variants with those symbols or within 10 kb of those genes' models, which bounds
    memory and lets an indexed VCF be read there alone. ``germline`` says that the files hold germline
    calls. ``tumour_sample`` names tumour columns of VCFs, ``known`` and ``roles`` are the sample sheet's ids
    and their tissues, and ``columns`` names the columns of a table that is not a MAF.
    """
    stream = MutationStream(
        source,
        genes,
        annotations=annotations,
        germline=germline,
        tumour_sample=tumour_sample,
        known=known,
        roles=roles,
        columns=columns,
    )
    records = pd.concat(list(stream), ignore_index=True)
    variants = without_repeats(records, VARIANT_KEY if genes is None else [*VARIANT_KEY, "gene"])
    repeats = len(records) - len(variants)
    found = stream.reading
    return Mutations(
        variants,
        stream.counts,
        found.clues,
        stream.assays,
        repeats,
        found.panels,
        found.unread,
        found.unnamed,
    )


class MutationStream:
    """The frame of ``read_mutations`` in chunks, with repeats left in, for whole cohorts in bounded memory.

    ``counts``, ``assays`` and ``reading`` are complete once the last chunk has been taken. Given
    ``samples``, other samples' rows of a table are passed over.
    """

    def __init__(
        self,
        source: Sources,
        genes: Iterable[str | Gene] | None = None,
        *,
        annotations: bool = True,
        germline: bool = False,
        tumour_sample: Collection[str] | None = (),
        known: Collection[str] = (),
        roles: Mapping[str, str] | None = None,
        columns: ColumnNames = None,
        samples: Collection[str] | None = None,
    ) -> None:
        names = column_names(columns, [*maf.REQUIRED, *maf.OPTIONAL, *maf.ANNOTATIONS], "--mutation-column")
        selection = None if genes is None else Selection.of(genes)
        self.reading = Reading(
            selection, annotations, germline, as_list(tumour_sample), known, roles or {}, names, samples
        )
        self._types = COLUMNS | (ANNOTATION_COLUMNS if annotations else {})
        self.files = [file for item in as_list(source) for file in self._files_of(item)]

    def __iter__(self) -> Iterator[pd.DataFrame]:
        vcfs = [file for file in self.files if isinstance(file, Path) and is_vcf(file)]
        tables = [file for file in self.files if not (isinstance(file, Path) and is_vcf(file))]
        yield from map(self._finished, maf.read_mafs(tables, self.reading, alone=len(self.files) == 1))
        shown = progress(vcfs, what="VCF files", unit="file") if len(vcfs) > 1 else vcfs
        rows = chain.from_iterable(read_vcf(path, self.reading) for path in shown)
        while batch := list(islice(rows, _CHUNK_ROWS)):
            chunk = self._finished(pd.DataFrame(batch))
            self.reading.clues += exon_clues(chunk, vcfs[0] if len(vcfs) == 1 else "the VCF files")
            yield chunk
        if self.reading.left_aside:
            warn(f"Left aside {listing(self.reading.left_aside)}; give structural variants as --sv.")
        if not tables:
            yield self._finished(pd.DataFrame(columns=list(self._types)))

    @property
    def counts(self) -> pd.DataFrame:
        records = pd.Series(self.reading.variants, dtype="int64", name="records")
        records.index = pd.Index(records.index, dtype="str", name="sample_id")
        return records.to_frame().assign(noncoding_calls=records.index.isin(self.reading.unstripped))

    @property
    def assays(self) -> dict[Assay, str]:
        """Each assay that the files show, with the evidence."""
        samples = self.reading.variants
        if samples and all(_MSK_IMPACT.match(sample) for sample in samples):
            return {"panel": "the samples have MSK-IMPACT ids", **self.reading.assays}
        return self.reading.assays

    def _finished(self, rows: pd.DataFrame) -> pd.DataFrame:
        rows = rows[list(self._types)].astype(self._types).reset_index(drop=True)
        if self.reading.germline:
            rows = _as_germline(rows)
        unsupported = (rows["alt_count"] == 0) & (rows["ref_count"] > 0) & (rows["origin"] != "germline")
        passed = map_distinct(rows["filter"], _passes, "bool").astype(bool)
        rows["filter"] = rows["filter"].mask(passed & unsupported, "no supporting reads")
        rows["passed"] = passed & ~unsupported
        if "vaf" in rows:
            rows["vaf"] = (rows["alt_count"] / (rows["alt_count"] + rows["ref_count"])).fillna(rows["vaf"])
        return rows

    def _files_of(self, source: Any) -> list[Any]:
        """In a folder, MAFs and VCFs leave other tables aside; a cBioPortal study has its own names."""
        files = expand(source, _SUFFIXES + TABLE_SUFFIXES)
        if isinstance(source, pd.DataFrame) or not Path(source).is_dir():
            return files
        self.reading.in_folders.update(files)
        study = [file for file in files if re.match(r"data_mutations(_extended)?\.txt", file.name)]
        for file in (file for file in files if study and file.name == "cases_sequenced.txt"):
            self.reading.variants.update(dict.fromkeys(read_case_list(file), 0))
        self.reading.panels.read(files if study else [])
        calls = [file for file in files if file.name.lower().removesuffix(".gz").endswith(_SUFFIXES)]
        germline = [file for file in calls if _GERMLINE_FILE.search(file.name)]
        if self.reading.germline:
            return study or germline or calls or files
        if germline and not study and len(germline) < len(calls):
            warn(f"Left aside {listing(file.name for file in germline)}; give germline calls as --germline.")
            calls = [file for file in calls if not _GERMLINE_FILE.search(file.name)]
        return study or calls or files


def _passes(filters: str) -> bool:
    return _HARMLESS_FILTERS.issuperset(word.strip() for word in re.split(r"[;,]", filters.lower()))


def _as_germline(rows: pd.DataFrame) -> pd.DataFrame:
    """Where a germline file has one set of reads, they are the normal's and say nothing of the tumour."""
    rows = rows[rows["origin"] != "somatic"].assign(origin="germline")
    if "vaf" in rows:
        alone = rows["normal_depth"].isna()
        rows.loc[alone, ["normal_depth", "normal_alt_count"]] = rows.loc[
            alone, ["depth", "alt_count"]
        ].to_numpy()
        rows.loc[alone, ["depth", "ref_count", "alt_count", "vaf"]] = float("nan")
    return rows


def without_repeats(variants: pd.DataFrame, key: list[str]) -> pd.DataFrame:
    """One record of each variant, chosen by its content so that row order cannot matter."""
    repeated = variants.duplicated(key, keep=False)
    if not repeated.any():
        return variants
    rivals = variants[repeated]
    order = pd.DataFrame(
        {
            "failed": ~rivals["passed"],
            "not_germline": rivals["origin"] != "germline",
            "severity": rivals["consequence"].map(SEVERITY),
            "shallow": -rivals["depth"],
            "weak": -rivals["alt_count"],
            "gene": rivals["gene"],
        }
    )
    ranked = rivals.loc[order.sort_values(list(order)).index]
    return variants.drop(ranked.index[ranked.duplicated(key)]).reset_index(drop=True)


def settle_assay(found: dict[Assay, str], option: Assay | None) -> Assay | None:
    """The assay from the option or the files; None if unknown or mixed. A contradiction is an error."""
    if option and found and option not in found:
        raise UsageError(f"--assay {option} contradicts the inputs: {next(iter(found.values()))}.")
    return option or (next(iter(found)) if len(found) == 1 else None)
