"""MAF files (GDC, cBioPortal, vcf2maf, Oncotator, Firehose) and other tables of small variants."""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from labels.alleles import minimal_allele
from labels.builds import BuildClue, exon_clues, position_clues
from labels.consequences import PROTEIN_CHANGING, STRIPPED, classify, short_hgvs
from labels.core.files import Source
from labels.core.headers import Names, aliases
from labels.core.numbers import MISSING
from labels.core.tables import Table, open_table
from labels.genes import builtin_genes
from labels.genome import Assay, canonical_chroms, parse_build
from labels.readers.columns import CHROM, map_distinct
from labels.readers.naming import is_placeholder, known_name, sample_from_path
from labels.readers.selection import Reading, Selection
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
# A stripped MAF keeps the odd silent call; a whole one has a fifth or more.
_STRIPPED_SHARE = 0.01
_NOT_CALLED = ("uncalled", "wildtype")
_NO_VALUE = frozenset(MISSING)
_ASSAYS: dict[str, Assay] = {"wxs": "exome", "wes": "exome", "wgs": "genome", "msk-impact": "panel"}


def read_maf(source: Source, reading: Reading, alone: bool) -> Iterator[pd.DataFrame]:
    """The file's variants, a few megabytes at a time. ``alone``: no other file is being read."""
    wanted = REQUIRED | OPTIONAL | (ANNOTATIONS if reading.annotations else {}) | reading.columns
    needed = [wanted[name] for name in {*REQUIRED, *reading.columns} & wanted.keys()]
    table = open_table(source, sorted(needed, key=str), what="mutation table (see --mutation-column)")
    listed = (line.partition(":")[2] for line in table.preamble if line.startswith("#sequenced_samples:"))
    samples = dict.fromkeys(" ".join(listed).split(), 0)
    classified = table.find(*aliases(wanted["consequence"]), *aliases(wanted["terms"]))
    last_positions: dict[str, int] = {}
    landmarks, noncoding = [], 0
    for chunk in table.chunks(wanted):
        names = table.filled(chunk["sample_id"])
        if not alone and isinstance(source, Path):
            own = known_name(sample_from_path(source), reading.known)
            chunk["sample_id"] = map_distinct(names, lambda name: own if is_placeholder(name) else name)  # noqa: B023
        for sample, count in chunk["sample_id"].value_counts(sort=False).items():
            samples[str(sample)] = samples.get(str(sample), 0) + count
        _note_declarations(table, chunk, reading)
        rows = _placed(table, chunk)
        noncoding += int(rows["consequence"].isin(STRIPPED).sum())
        for chrom, last in rows.groupby("chrom")["start"].max().items():
            last_positions[str(chrom)] = max(last, last_positions.get(str(chrom), 0))
        known = rows.loc[
            rows["gene"].isin(builtin_genes("GRCh37")), ["gene", "chrom", "start", "consequence"]
        ]
        landmarks.append(known.assign(end=known["start"]))
        if reading.selection:
            rows = rows[_selected(rows, reading.selection)]
        yield _variants(table, rows, reading.annotations)
    reading.variants.update(samples)
    if noncoding > _STRIPPED_SHARE * sum(samples.values()) or not classified:
        reading.unstripped.update(samples)
    reading.clues += position_clues(last_positions, table.source)
    reading.clues += exon_clues(pd.concat(landmarks), table.source)


def _note_declarations(table: Table, chunk: pd.DataFrame, reading: Reading) -> None:
    for name in set(chunk["genome"].unique()).difference(MISSING):
        build = parse_build(name)
        if build is None:
            problem = "{value} is not GRCh37 or GRCh38"
            table.refuse(chunk["genome"], chunk["genome"] == name, problem, "Lift the calls over to one.")
        elif (clue := BuildClue(build, table.source, f"its build column says {name}")) not in reading.clues:
            reading.clues.append(clue)
    for name in chunk["assay"].unique():
        if assay := _ASSAYS.get(name.lower()):
            reading.assays.setdefault(assay, f"{table.source} has Sequence_Source {name}")


def _placed(table: Table, chunk: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a position, with it and their class. Others only list a sample or a fusion."""
    by_terms, by_class = map_distinct(chunk["terms"], classify), map_distinct(chunk["consequence"], classify)
    consequence = by_terms.mask(by_terms == "unknown", by_class)
    start = table.numbers(chunk["start"], integer=True, low=-1, high=2**31)
    placed = (start > 0) & ~chunk["chrom"].isin(MISSING)
    problem, fix = "this variant has no chromosome or position", "Fill them in, or remove the row."
    table.refuse(chunk["start"], ~placed & consequence.isin(PROTEIN_CHANGING), problem, fix)
    rows = chunk.assign(
        chrom=canonical_chroms(chunk["chrom"]),
        start=start.fillna(0).astype("int64"),
        gene=map_distinct(chunk["gene"], gene_symbol),
        terms=chunk["terms"].mask(by_terms == "unknown", chunk["consequence"]),
        consequence=consequence,
    )
    return rows if placed.all() else rows[placed]


def gene_symbol(name: str) -> str:
    """Symbols are upper case, except for the ``orf`` in names such as C9orf72."""
    return "" if name in _NO_VALUE else re.sub(r"(?<=[\dXY])ORF(?=\d)", "orf", name.upper())


def _selected(rows: pd.DataFrame, selection: Selection) -> pd.Series:
    kept = rows["gene"].isin(selection.symbols)
    for chrom, spans in selection.regions.items():
        on_chrom = rows["chrom"] == chrom
        for low, high in spans:
            kept |= on_chrom & rows["start"].between(low, high)
    return kept


def _variants(table: Table, rows: pd.DataFrame, annotations: bool) -> pd.DataFrame:
    status = rows["origin"].str.lower()
    depth, ref_count, alt_count = (_counts(table, rows[n]) for n in ("depth", "ref_count", "alt_count"))
    variants = _alleles(table, rows).assign(
        sample_id=rows["sample_id"],
        chrom=rows["chrom"],
        gene=rows["gene"],
        consequence=rows["consequence"],
        terms=rows["terms"],
        depth=depth.fillna(ref_count + alt_count),
        ref_count=ref_count.fillna(depth - alt_count),
        alt_count=alt_count,
        filter=rows["filter"].mask(status.isin(_NOT_CALLED), status),
        origin=map_distinct(status, lambda word: _ORIGINS.get(word, "unknown")),
        context=rows["context"].mask(rows["context"].isin(MISSING), "").str.upper(),
        source=table.source,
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


def _annotations(table: Table, rows: pd.DataFrame) -> dict[str, pd.Series]:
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
    source = f"SpliceAI in {Path(table.source).name}, distance not stated"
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
        "spliceai_source": pd.Series("", rows.index, dtype="str").mask(spliceai.notna(), source),
    }


def _largest_listed(text: str) -> float:
    """Of one number, with a decimal point or comma, or of several with decimal points."""
    return largest(re.split(r"[&,;]", text) if "." in text else [text.replace(",", ".")])


def _packed_score(text: str, gene: str) -> float:
    """Of a bare score, or of SpliceAI's own entries for this gene."""
    if "|" not in text:
        return _largest_listed(text)
    entries = (entry.split("|") for entry in text.split(","))
    return largest(score for parts in entries if parts[1:2] == [gene] for score in parts[2:6])
