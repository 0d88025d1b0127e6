"""Which genes are hit in each tumour, over the whole genome: coarser than a screen, but for every gene."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from labels.builds import BuildClue, settle_build
from labels.consequences import LOSS_OF_FUNCTION, PROTEIN_CHANGING
from labels.copy_number import MAX_GAP_BP
from labels.core.errors import UsageError, listing
from labels.core.files import PathLike, Sources, as_list
from labels.core.samples import SampleSheet
from labels.coverage import tumour_panels
from labels.genes import builtin_genes
from labels.genome import Build
from labels.mechanisms.settings import ScreenSettings
from labels.readers.gtf import gene_spans, gtf_build
from labels.readers.mutations import VARIANT_KEY, MutationStream, without_repeats
from labels.readers.segments import Segments, read_segments
from labels.readers.structural import read_structural_variants

# Two truncating records closer than this are taken for one event.
_ONE_EVENT_BP = 10
# No gene is longer; a symbol whose variants lie further apart names a family of repeats.
_LONGEST_GENE_BP = 3_000_000
_WINDOW_BP = 1_000_000
_NO_GENE = ["", "Unknown"]
_SPAN_TYPES = {"gene": "str", "chrom": "str", "start": "int64", "end": "int64"}
_SPAN = list(_SPAN_TYPES)


@dataclass
class Lesions:
    """`hits` maps a kind of lesion to its distinct (sample_id, gene) rows.

    The kinds are `mutation` (somatic, protein-changing), `truncating`, `germline` (truncating),
    `biallelic_loss`, `deletion` (homozygous) and `sv`. `burden` maps `mutations`, `segments` and `sv` to a
    count for each tumour that has such data: of mutations, homozygous deletions and junctions. `panels` has
    each case's gene panel, or no name.
    """

    hits: dict[str, pd.DataFrame] = field(default_factory=dict)
    burden: dict[str, pd.Series] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    panels: pd.Series = field(default_factory=lambda: pd.Series(dtype="str"))


def find_lesions(
    cases: pd.DataFrame,
    sheet: SampleSheet,
    *,
    mutations: Sources = None,
    segments: Sources = None,
    sv: Sources = None,
    gtf: PathLike | None = None,
    genome: Build | None = None,
) -> Lesions:
    """Read the files for `cases` (patient_id, sample_id). Without `gtf`, variants place the genes."""
    finder = _Finder(cases, sheet)
    variants = finder.read_variants(mutations) if as_list(mutations) else None
    copies = finder.read_copies(segments) if as_list(segments) else None
    junctions = finder.read_junctions(sv) if as_list(sv) else None
    hits = finder.lesions.hits
    if copies is not None or junctions is not None:
        spans = finder.place_genes(gtf, genome)
        if copies is not None:
            hits["deletion"] = _deleted_genes(copies[copies["deleted"]], spans, windows=gtf is None)
        if junctions is not None:
            hits["sv"] = _broken_genes(junctions, spans)
        if copies is not None and variants is not None:
            lost = _twice_hit(variants[variants["consequence"].isin(LOSS_OF_FUNCTION)], copies)
            deleted = hits["deletion"][hits["deletion"]["gene"].isin(spans["gene"])]
            hits["biallelic_loss"] = _pairs(pd.concat([lost, deleted]))
    return finder.lesions


class _Finder:
    def __init__(self, cases: pd.DataFrame, sheet: SampleSheet) -> None:
        self.cases, self.sheet, self.lesions = cases, sheet, Lesions()
        self.known = {*cases["sample_id"].tolist(), *sheet.ids}
        self.clues: list[BuildClue] = []
        self.spans: list[pd.DataFrame] = []

    def read_variants(self, sources: Sources) -> pd.DataFrame:
        stream = MutationStream(sources, annotations=False, known=self.known, roles=self.sheet.roles)
        columns = [*VARIANT_KEY, "gene", "consequence", "origin", "passed", "depth", "alt_count"]
        kept = []
        for chunk in stream:
            chunk = chunk[~chunk["gene"].isin(_NO_GENE)]
            self.spans.append(_spans(chunk))
            kept.append(chunk.loc[chunk["passed"] & chunk["consequence"].isin(PROTEIN_CHANGING), columns])
        variants = pd.concat(kept, ignore_index=True)
        if variants.empty:
            raise UsageError(
                "The mutation files hold no protein-changing variant with a gene.\n"
                "Give a MAF, or VCFs annotated with VEP or SnpEff."
            )
        if bare := sorted({*stream.reading.unclassed, *stream.reading.unnamed}):
            raise UsageError(
                f"No variant has a gene and a class in {listing(bare, 3)}, so those tumours would seem "
                "unmutated.\nAnnotate them with VEP or SnpEff, as the other files are, or leave them out."
            )
        self.clues += stream.reading.clues
        self.lesions.panels = tumour_panels(self.cases, self.sheet, stream.reading.panels)
        variants, assessed = self._own(variants, stream.counts.index, "mutations")
        variants = without_repeats(variants.reset_index(drop=True), VARIANT_KEY)
        sequenced = self.cases["sample_id"][self.sheet.column(self.cases, "sequenced") == "yes"]
        germline, truncating = (
            variants["origin"] == "germline",
            variants["consequence"].isin(LOSS_OF_FUNCTION),
        )
        self._count("mutations", variants[~germline], [*assessed, *sequenced])
        kinds = {
            "mutation": ~germline,
            "truncating": ~germline & truncating,
            "germline": germline & truncating,
        }
        self.lesions.hits |= {kind: _pairs(variants[rows]) for kind, rows in kinds.items()}
        return variants

    def read_copies(self, sources: Sources) -> pd.DataFrame:
        segments = read_segments(sources)
        self.clues += segments.clues
        table = segments.table.assign(deleted=_credibly_deleted(segments))
        table, assessed = self._own(table, table["sample_id"].unique(), "segments")
        self._count("segments", table[table["deleted"]], assessed)
        return table

    def read_junctions(self, sources: Sources) -> pd.DataFrame:
        calls = read_structural_variants(sources, known=self.known, roles=self.sheet.roles)
        self.clues += calls.clues
        junctions, assessed = self._own(
            calls.junctions[~calls.junctions["germline"]], calls.samples, "SV calls"
        )
        self._count("sv", junctions, assessed)
        return junctions

    def place_genes(self, gtf: PathLike | None, genome: Build | None) -> pd.DataFrame:
        if gtf and (stated := gtf_build(gtf)):
            self.clues.append(BuildClue(stated, str(gtf), f"its header names {stated}"))
        build = settle_build(self.clues, genome)[0] if genome or any(c.firm for c in self.clues) else None
        if gtf:
            return gene_spans(gtf).rename(columns={"symbol": "gene"})
        known = [(g.symbol, g.chrom, g.start, g.end) for g in builtin_genes(build).values()] if build else []
        spans = _spans(pd.concat([*self.spans, pd.DataFrame(known, columns=_SPAN).astype(_SPAN_TYPES)]))
        spans = spans[spans["end"] - spans["start"] < _LONGEST_GENE_BP]
        self.lesions.notes.append(
            f"Without --gtf, {len(spans):,} genes were placed by their variants or built-in models; a "
            "deletion in none of them is tested by its megabase."
        )
        return spans

    def _own(self, rows: pd.DataFrame, names: Iterable[str], what: str) -> tuple[pd.DataFrame, list[str]]:
        """The cases' rows under the cases' ids, and the cases that the files cover."""
        join = self.sheet.join(list(names), self.cases)
        self.lesions.notes.append(join.required(f"Tumours in the {what}"))
        rows = rows.assign(sample_id=rows["sample_id"].map(join.matched).astype("str"))
        return rows.dropna(subset="sample_id"), list(join.matched.values())

    def _count(self, source: str, rows: pd.DataFrame, assessed: list[str]) -> None:
        self.lesions.burden[source] = (
            rows["sample_id"].value_counts().reindex(sorted(set(assessed)), fill_value=0)
        )


def _pairs(rows: pd.DataFrame) -> pd.DataFrame:
    return rows[["sample_id", "gene"]].drop_duplicates(ignore_index=True)


def _spans(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby(["gene", "chrom"], sort=False).agg({"start": "min", "end": "max"}).reset_index()


def _credibly_deleted(segments: Segments) -> pd.Series:
    """Homozygous deletions that the screen's defaults would trust: neither vast nor subclonal."""
    table, limits = segments.table, ScreenSettings()
    purity = table["sample_id"].map(segments.purity.groupby("sample_id")["purity"].first()).astype(float)
    subclonal = table["cell_fraction"] / purity < limits.min_deletion_cell_fraction
    short = table["end"] - table["start"] < limits.max_deletion_bp
    return (table["total_cn"] == 0) & (table["chrom"] != "Y") & short & ~subclonal


def _overlaps(places: pd.DataFrame, spans: pd.DataFrame) -> pd.DataFrame:
    """`places` (sample_id, chrom, start, end) with a row for each gene touched, or one with no gene."""
    places = places.reset_index(drop=True)
    genes = [pd.Series(dtype="str")]
    for chrom, rows in places.groupby("chrom"):
        own = spans[spans["chrom"] == chrom]
        starts, ends = own["start"].to_numpy(), own["end"].to_numpy()
        for first in range(0, len(rows), 5000):
            block = rows.iloc[first : first + 5000]
            row, gene = np.nonzero(
                (block[["start"]].to_numpy() <= ends) & (block[["end"]].to_numpy() >= starts)
            )
            genes.append(own["gene"].iloc[gene].set_axis(block.index[row]))
    return places.join(pd.concat(genes).rename("gene"))


def _deleted_genes(deletions: pd.DataFrame, spans: pd.DataFrame, windows: bool) -> pd.DataFrame:
    rows = _overlaps(deletions[["sample_id", *_SPAN[1:]]], spans)
    elsewhere = rows[rows["gene"].isna() & windows]
    megabases = [
        (sample, f"chr{chrom}:{window}-{window + 1} Mb")
        for sample, chrom, start, end, _ in elsewhere.itertuples(index=False)
        for window in range((start - 1) // _WINDOW_BP, (end - 1) // _WINDOW_BP + 1)
    ]
    return _pairs(
        pd.concat([rows.dropna(), pd.DataFrame(megabases, columns=["sample_id", "gene"], dtype="str")])
    )


def _broken_genes(junctions: pd.DataFrame, spans: pd.DataFrame) -> pd.DataFrame:
    """The gene that the caller names at each breakend, else those that the breakend lies in."""
    sides = (junctions[["sample_id", f"gene{n}", f"chrom{n}", f"pos{n}", f"pos{n}"]] for n in "12")
    ends = pd.concat(side.set_axis(["sample_id", *_SPAN], axis=1) for side in sides)
    unnamed = ends["gene"].isin(_NO_GENE)
    return _pairs(pd.concat([ends[~unnamed], _overlaps(ends[unnamed].drop(columns="gene"), spans).dropna()]))


def _twice_hit(truncating: pd.DataFrame, copies: pd.DataFrame) -> pd.DataFrame:
    """Truncating variants with LOH, in a segment or between two that have it; and genes hit twice."""
    variants = (
        truncating[["sample_id", "chrom", "start", "gene"]]
        .rename(columns={"start": "pos"})
        .sort_values("pos")
    )
    segments = copies[["sample_id", "chrom", "start", "end", "minor_cn"]].sort_values("start")
    before, after = (
        pd.merge_asof(
            variants, segments, left_on="pos", right_on="start", by=["sample_id", "chrom"], direction=side
        )
        for side in ("backward", "forward")
    )
    bridged = (after["minor_cn"] == 0) & (after["start"] - before["end"] <= MAX_GAP_BP)
    with_loh = before[(before["minor_cn"] == 0) & ((before["pos"] <= before["end"]) | bridged)]
    reach = variants.groupby(["sample_id", "gene"])["pos"].agg(["min", "max"]).reset_index()
    return pd.concat([_pairs(with_loh), _pairs(reach[reach["max"] - reach["min"] > _ONE_EVENT_BP])])
