"""MAF files (GDC, cBioPortal, vcf2maf, Oncotator, Firehose) and other tables of small variants."""

import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from labels.alleles import minimal_allele
from labels.consequences import PROTEIN_CHANGING, classify, short_hgvs
from labels.core.files import Source
from labels.core.headers import Names, aliases, column_key
from labels.core.numbers import MISSING
from labels.core.progress import progress
from labels.core.tables import Table, open_table
from labels.genome import canonical_chroms
from labels.readers.columns import CHROM, map_distinct
from labels.readers.maf_survey import Survey
from labels.readers.naming import is_placeholder, known_name
from labels.readers.selection import Reading, Selection
from labels.readers.stack import Stack, stacks
from labels.readers.vcf_annotations import CLINVAR_FIELDS, POPULATION_FIELDS, SPLICE_FIELDS, largest

REQUIRED: dict[str, Names] = {
    "sample_id": ("Tumor_Sample_Barcode", "sample_id", "sample"),
    "chrom": ("Chromosome", *CHROM),
    "start": ("Start_Position", "start", "pos", "position"),
    "ref": ("Reference_Allele", "ref"),
    "alt": ("Tumor_Seq_Allele2", "alt", "Tumor_Seq_Allele"),
}
OPTIONAL: dict[str, Names] = {
    "other_allele": "Tumor_Seq_Allele1",
    "gene": ("Hugo_Symbol", "SYMBOL", "gene_symbol", "gene"),
    "consequence": "Variant_Classification",
    "terms": "Consequence",
    "genome": ("NCBI_Build", "genome", "build"),
    "assay": "Sequence_Source",
    "filter": "FILTER",
    "origin": ("Mutation_Status", "origin"),
    "depth": ("t_depth", "depth"),
    "ref_count": ("t_ref_count", "ref_count"),
    "alt_count": ("t_alt_count", "alt_count"),
    "context": ("CONTEXT", "ref_context", "flanking_bps"),
}
ANNOTATIONS: dict[str, Names] = {
    "transcript": ("Transcript_ID", "Annotation_Transcript", "transcript"),
    "hgvs_c": ("HGVSc", "cDNA_Change"),
    "hgvs_p": ("HGVSp_Short", "HGVSp", "Protein_Change", "amino_acid_change"),
    "vaf": ("t_vaf", "tumor_f", "vaf"),
    "normal_depth": ("n_depth", "normal_depth"),
    "normal_ref_count": "n_ref_count",
    "normal_alt_count": ("n_alt_count", "normal_alt_count"),
    "phase": "phase",
    "clinvar": (*CLINVAR_FIELDS, "clinvar"),
    "spliceai": "SpliceAI",
    **{name: name for name in (*POPULATION_FIELDS, "population_af", *SPLICE_FIELDS)},
}
_ORIGINS = {"somatic": "somatic", "germline": "germline", "loh": "germline"}
_NOT_CALLED = ("uncalled", "wildtype")


def read_mafs(sources: Iterable[Source], reading: Reading, alone: bool) -> Iterator[pd.DataFrame]:
    """The tables' variants, a few megabytes at a time. ``alone``: only one file is being read."""
    wanted = REQUIRED | OPTIONAL | (ANNOTATIONS if reading.annotations else {}) | reading.columns
    needed = [names for name, names in wanted.items() if name in REQUIRED or name in reading.columns]
    what = "mutation table (see --mutation-column)"
    for table in stacks((source, open_table(source, needed, what=what)) for source in sources):
        survey = Survey(table, reading)
        kept = []
        for chunk in progress(table.chunks(wanted), what="Mutations", unit="chunk"):
            chunk["sample_id"] = _sample_ids(table, chunk, reading.known, alone)
            if reading.samples is not None:
                chunk = chunk[chunk["sample_id"].isin(list(reading.samples))]
            rows = _placed(table, chunk)
            survey.add(chunk, rows)
            if reading.selection:
                kept.append(rows[_selected(rows, reading.selection)])
            else:
                yield _variants(table, rows, reading.annotations)
        if kept:
            yield _variants(table, pd.concat(kept), reading.annotations)
        survey.finish(classified=bool(table.find(*aliases(wanted["consequence"]), *aliases(wanted["terms"]))))


def _sample_ids(table: Stack, chunk: pd.DataFrame, known: Collection[str], alone: bool) -> pd.Series:
    """vcf2maf calls every tumour ``TUMOR``, which only its file's name tells from the next."""
    names = table.filled(chunk["sample_id"])
    placeholders = [] if alone else [name for name in names.unique() if is_placeholder(name)]
    if not placeholders:
        return names
    own = map_distinct(table.file_samples(names.index), lambda name: known_name(name, known))
    return names.mask(names.isin(placeholders) & (own != ""), own)


def _placed(table: Table, chunk: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a position, with it and their class. Others only list a sample or a fusion."""
    terms = chunk["consequence"]
    if (chunk["terms"] != "").any():
        terms = chunk["terms"].mask(map_distinct(chunk["terms"], classify) == "unknown", terms)
    consequence = map_distinct(terms, classify)
    start = table.numbers(chunk["start"], integer=True, low=-1, high=2**31)
    placed = (start > 0) & ~chunk["chrom"].isin(MISSING)
    if not placed.all():
        problem, fix = "this variant has no chromosome or position", "Fill them in, or remove the row."
        table.refuse(chunk["start"], ~placed & consequence.isin(PROTEIN_CHANGING), problem, fix)
    rows = chunk.assign(
        chrom=canonical_chroms(chunk["chrom"]),
        start=start.fillna(0).astype("int64"),
        gene=chunk["gene"].str.upper(),
        terms=terms,
        consequence=consequence,
    )
    return rows if placed.all() else rows[placed]


def _symbols(upper: pd.Series) -> pd.Series:
    """From upper-case text. Symbols are upper case, except for the ``orf`` in names such as C9orf72."""
    return upper.mask(upper.isin(MISSING), "").str.replace(r"([\dXY])ORF(\d)", r"\1orf\2", regex=True)


def _selected(rows: pd.DataFrame, selection: Selection) -> pd.Series:
    kept = rows["gene"].isin([symbol.upper() for symbol in selection.symbols])
    for chrom, spans in selection.regions.items():
        on_chrom = rows["chrom"] == chrom
        for low, high in spans:
            kept |= on_chrom & rows["start"].between(low, high)
    return kept


def _variants(table: Stack, rows: pd.DataFrame, annotations: bool) -> pd.DataFrame:
    status = map_distinct(rows["origin"], lambda word: column_key(normalize("NFKC", word)))
    depth, ref_count, alt_count = (_counts(table, rows[n]) for n in ("depth", "ref_count", "alt_count"))
    variants = _alleles(table, rows).assign(
        sample_id=rows["sample_id"],
        chrom=rows["chrom"],
        gene=_symbols(rows["gene"]),
        consequence=rows["consequence"],
        terms=rows["terms"],
        depth=depth.fillna(ref_count + alt_count),
        ref_count=ref_count.fillna(depth - alt_count),
        alt_count=alt_count,
        filter=rows["filter"].mask(status.isin(_NOT_CALLED), status),
        origin=map_distinct(status, lambda word: _ORIGINS.get(word, "unknown")),
        context=rows["context"].mask(rows["context"].isin(MISSING), "").str.upper(),
        source=table.sources(rows.index),
    )
    return variants.assign(**_annotations(table, rows)) if annotations else variants


def _alleles(table: Table, rows: pd.DataFrame) -> pd.DataFrame:
    ref, alt, other = (map_distinct(rows[name], _bases) for name in ("ref", "alt", "other_allele"))
    alt = alt.mask((alt == ref) & (rows["other_allele"] != ""), other)
    for bases in (ref, alt):
        odd = map_distinct(bases, lambda text: not re.fullmatch(r"-|[A-Z]+", text), "bool")
        table.refuse(
            rows[str(bases.name)], odd, "{value} is not an allele", "Write its bases, or - for none."
        )
    start = rows["start"]
    end = start + ref.str.len() - 1 + (ref == "-")
    alleles = pd.DataFrame({"start": start, "end": end, "ref": ref, "alt": alt})
    padded = (ref != "-") & (alt != "-") & (ref.str.len() + alt.str.len() > 2)
    if padded.any():
        written = alleles.loc[padded, ["start", "ref", "alt"]].itertuples(index=False)
        trimmed = pd.DataFrame([minimal_allele(*row) for row in written], index=alleles.index[padded])
        alleles.loc[padded] = trimmed
    return alleles


def _bases(text: str) -> str:
    # R and spreadsheets turn a column of T into TRUE.
    return {"": "-", ".": "-", "0": "-", "--": "-", "TRUE": "T"}.get(text.upper(), text.upper())


def _counts(table: Table, text: pd.Series) -> pd.Series:
    """cBioPortal writes -1 for a count that it lacks."""
    counts = table.numbers(text, low=-1)
    return counts.where(counts >= 0)


def _annotations(table: Stack, rows: pd.DataFrame) -> dict[str, pd.Series]:
    def text(name: str) -> pd.Series:
        return rows[name].mask(rows[name].isin(MISSING), "")

    def highest(names: tuple[str, ...]) -> pd.Series:
        given = [name for name in names if (rows[name] != "").any()]
        scores = [map_distinct(rows[name], _largest_listed, "float64").to_numpy() for name in given]
        return pd.Series(np.fmax.reduce([np.full(len(rows), np.nan), *scores]), rows.index)

    normal_alt = _counts(table, rows["normal_alt_count"])
    normal_sum = _counts(table, rows["normal_ref_count"]) + normal_alt
    spliceai = highest(SPLICE_FIELDS)
    if (packed := rows[text("spliceai") != ""]).size:
        scores = [_packed_score(*pair) for pair in zip(packed["spliceai"], packed["gene"], strict=True)]
        spliceai = spliceai.fillna(pd.Series(scores, packed.index))
    vaf = table.numbers(rows["vaf"])
    source = map_distinct(
        table.sources(rows.index), lambda s: f"SpliceAI in {Path(s).name}, distance not stated"
    )
    return {
        "transcript": text("transcript"),
        "hgvs_c": map_distinct(text("hgvs_c"), short_hgvs),
        "hgvs_p": map_distinct(text("hgvs_p"), short_hgvs),
        "vaf": vaf.where(vaf.between(0, 1)),
        "normal_depth": _counts(table, rows["normal_depth"]).fillna(normal_sum),
        "normal_alt_count": normal_alt,
        "phase": text("phase"),
        "population_af": highest((*POPULATION_FIELDS, "population_af")),
        "clinvar": text("clinvar"),
        "spliceai": spliceai,
        "spliceai_source": source.where(spliceai.notna(), ""),
    }


def _largest_listed(text: str) -> float:
    """Of one number, with a decimal point or comma, or of several with decimal points."""
    text = normalize("NFKC", text)
    return largest(re.split(r"[&,;]", text) if "." in text else [text.replace(",", ".")])


def _packed_score(text: str, gene: str) -> float:
    """Of a bare score, or of SpliceAI's own entries for this gene."""
    if "|" not in text:
        return _largest_listed(text)
    entries = (entry.split("|") for entry in text.split(","))
    return largest(score for parts in entries if parts[1:2] == [gene] for score in parts[2:6])
