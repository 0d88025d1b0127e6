"""Variants at a biomarker's genes: what each does, which are one event, and on what copy number."""

from collections.abc import Iterator, Mapping
from dataclasses import fields
from itertools import islice
from math import nan

import numpy as np
import pandas as pd

from labels.alleles import REPEAT_REACH, Allele, same_indel
from labels.annotate import Annotator
from labels.builds import in_exons
from labels.clonality import Clonality, estimate_clonality
from labels.consequences import PROTEIN_CHANGING
from labels.copy_number import STATE_COLUMNS, CopyState, state_on_chromosome
from labels.core.errors import InputError, UsageError, listing
from labels.genes import Gene
from labels.genome import Build, other_build
from labels.readers.fasta import Reference
from labels.readers.selection import FLANK_BP

_MISMATCH_SHARE = 0.3


def alleles(variants: pd.DataFrame) -> list[Allele]:
    return [Allele(*row) for row in zip(*(variants[name].tolist() for name in Allele._fields), strict=True)]


def variants_of(variants: pd.DataFrame, symbol: str, gene: Gene | None) -> pd.DataFrame:
    """A gene's variants: those that bear its symbol, and those near it that change no other protein."""
    named = variants["gene"] == symbol
    if gene is None:
        return variants[named]
    near = (variants["chrom"] == gene.chrom) & variants["start"].between(
        gene.start - FLANK_BP, gene.end + FLANK_BP
    )
    foreign = ~named & (variants["gene"] != "")
    rows = variants[named | (near & ~(foreign & variants["consequence"].isin(PROTEIN_CHANGING)))].copy()
    foreign = foreign[rows.index]
    rows.loc[foreign, ["terms", "transcript", "hgvs_c", "hgvs_p"]] = ""
    # The gene model classes these anew; where it cannot, the annotator saw nothing worse in this gene.
    rows.loc[foreign & (rows["consequence"] != "unknown"), "consequence"] = "other"
    return rows.assign(gene=symbol)


def reference_mismatches(variants: pd.DataFrame, reference: Reference | None, build: Build) -> pd.Series:
    """Which variants' reference alleles differ from the FASTA. Many in a cohort or a sample are an error."""
    if reference is None:
        return pd.Series(False, variants.index)
    places = zip(variants["chrom"].tolist(), alleles(variants), strict=True)
    bases = pd.Series(
        [reference.fetch(chrom, a.start, a.end) for chrom, a in places], variants.index, dtype="str"
    )
    checked = (variants["ref"] != "-") & (bases != "") & ~bases.str.contains("N")
    wrong = checked & (bases != variants["ref"])
    counts = pd.DataFrame({"wrong": wrong, "checked": checked}).groupby(variants["sample_id"]).sum()
    counts = counts[counts["wrong"] > 0].sort_values("wrong", ascending=False)
    in_one_sample = (counts["wrong"] >= 3) & (counts["wrong"] >= _MISMATCH_SHARE * counts["checked"])
    if wrong.sum() > _MISMATCH_SHARE * checked.sum() or in_one_sample.any():
        samples = (f"{name} ({row['wrong']} of {row['checked']})" for name, row in counts.iterrows())
        raise InputError(
            reference.path,
            problem=f"{wrong.sum()} of {checked.sum()} reference alleles do not match it: {listing(samples)}",
            fix=f"These calls, or the FASTA, are probably on {other_build(build)} and not {build}. "
            "Use one build.",
        )
    return wrong


def annotated(rows: pd.DataFrame, gene: Gene, reference: Reference | None) -> pd.DataFrame:
    """Fill in, from the gene model, the classes and names that the files leave out."""
    annotator = Annotator(gene, reference)
    if not annotator.reads_through():
        raise InputError(
            reference.path if reference else gene.symbol,
            problem=f"the coding sequence of {gene.symbol} has a stop codon in the middle",
            fix="The FASTA and the gene model are probably of different genome builds; use one build.",
        )
    consequences, names, proteins = (rows[name].tolist() for name in ("consequence", "hgvs_c", "hgvs_p"))
    usable = (rows["chrom"] == gene.chrom) & ~rows["ref_mismatch"]
    for n, (allele, use) in enumerate(zip(alleles(rows), usable.tolist(), strict=True)):
        if use and (consequences[n] in ("unknown", "other", "splice_site") or not names[n]):
            effect = annotator(allele.start, allele.ref, allele.alt)
            if consequences[n] in ("unknown", "other") and effect.consequence != "unknown":
                consequences[n] = effect.consequence
            elif consequences[n] == "splice_site" and _at_exon_edge(allele, gene):
                consequences[n] = _edge_class(effect.consequence, proteins[n])
            elif consequences[n] == "splice_site" and _beyond_splice_site(allele, effect.consequence):
                consequences[n] = effect.consequence
            names[n], proteins[n] = names[n] or effect.hgvs_c, proteins[n] or effect.hgvs_p
    rows = rows.assign(consequence=consequences, hgvs_c=names, hgvs_p=proteins)
    return rows.astype(dict.fromkeys(["consequence", "hgvs_c", "hgvs_p"], "str"))


def _at_exon_edge(allele: Allele, gene: Gene) -> bool:
    """Oncotator also calls a substitution in an exon's two outermost bases ``Splice_Site``."""
    junction = gene.junction(allele.start)
    single = len(allele.ref) == 1 and not allele.growth
    return bool(single and junction and not junction.intronic and abs(junction.offset) <= 2)


def _beyond_splice_site(allele: Allele, by_model: str) -> bool:
    """Some annotators' ``Splice_Site`` reaches past the two canonical bases, to +5 and the like."""
    return by_model == "splice_region" and len(allele.ref) == 1 and not allele.growth


def _edge_class(by_model: str, protein: str) -> str:
    if by_model != "unknown":
        return by_model
    if protein.endswith("*"):
        return "nonsense"
    changes = protein[-1:].isupper() and protein[-1] != protein[2:3]
    return "missense" if changes else "splice_region"


def require_classes(rows: pd.DataFrame, symbol: str, gene: Gene | None) -> None:
    """Stop where a call might be a loss of function and nothing can tell."""
    unknown = rows[(rows["consequence"] == "unknown") & rows["passed"] & ~rows["ref_mismatch"]]
    if len(unknown):
        first = unknown.iloc[0]
        needed = "--reference FASTA that holds the gene" if gene else "--gtf and --reference FASTA"
        raise UsageError(
            f"{first['source']}: {len(unknown)} variant(s) in {symbol}, such as "
            f"{first['chrom']}:{first['start']} {first['ref']}>{first['alt']}, "
            "have no Variant_Classification, CSQ or ANN that is understood.\n"
            f"Give {needed}, and they are annotated here; or annotate them with VEP or SnpEff."
        )


def check_model_fits(rows: pd.DataFrame, gene: Gene) -> None:
    """A model of unstated build must hold most of the coding variants that bear its symbol."""
    coding = rows[rows["consequence"].isin(PROTEIN_CHANGING)]
    if (
        len(coding)
        and (in_exons(coding["start"].to_numpy(), gene) & (coding["chrom"] == gene.chrom)).mean() < 0.5
    ):
        raise UsageError(
            f"Most coding variants of {gene.symbol} lie outside its exons in the GTF.\n"
            "Give a GTF of the same genome build as the calls."
        )


def events(variants: pd.DataFrame, same_event_bp: int) -> np.ndarray:
    """A number for each variant, shared by passing LoF records that can hit only one allele between them."""
    numbers = np.arange(len(variants))
    places, phases = alleles(variants), variants["phase"].tolist()
    counted = variants.reset_index(drop=True).loc[(variants["lof"] & variants["passed"]).to_numpy()]
    for rows in counted.groupby(["sample_id", "gene", counted["origin"] == "germline"]).indices.values():
        members = counted.index.to_numpy()[rows]
        for pair in _linked(members.tolist(), places, phases, same_event_bp):
            joined = members[np.isin(numbers[members], numbers[list(pair)])]
            numbers[joined] = numbers[joined].min()
    return pd.factorize(numbers)[0] + 1


def _linked(
    members: list[int], places: list[Allele], phases: list[str], same_event_bp: int
) -> Iterator[tuple[int, int]]:
    """Pairs in cis, and pairs that are one event unless phased in trans. Members ascend by position."""
    haplotypes: dict[str, int] = {}
    for rank, first in enumerate(members):
        phase = phases[first]
        if phase:
            yield haplotypes.setdefault(phase, first), first
        for second in islice(members, rank + 1, None):
            if places[second].start > places[first].end + max(same_event_bp + 1, REPEAT_REACH):
                break
            in_trans = phase != phases[second] and phase[:-1] == phases[second][:-1] != ""
            if not in_trans and _one_event(places[first], places[second], same_event_bp):
                yield first, second


def _one_event(first: Allele, second: Allele, same_event_bp: int) -> bool:
    if first[:3] == second[:3] and not first.growth and not second.growth:
        return first.alt == second.alt  # two substitutions of one base cannot lie on one copy
    between = max(first.start, second.start) - min(first.end, second.end) - 1
    return between <= same_event_bp or same_indel(first, second)


def copy_number_columns(
    variants: pd.DataFrame, segments: pd.DataFrame, purity: Mapping[str, float], max_gap_bp: int
) -> pd.DataFrame:
    """The copy-number state and clonality of each variant."""
    profiled = set(segments["sample_id"].unique())
    nearby = segments[segments["chrom"].isin(variants["chrom"].unique())]
    nearby = nearby[nearby["sample_id"].isin(variants["sample_id"].unique())]
    numbers, positions = nearby[STATE_COLUMNS].to_numpy(float), nearby.groupby(["sample_id", "chrom"]).indices
    rows = []
    names = ("sample_id", "chrom", "start", "alt_count", "ref_count", "origin")
    for sample, chrom, pos, alt, ref, origin in zip(
        *(variants[name].tolist() for name in names), strict=True
    ):
        own = numbers[positions.get((sample, chrom), [])]
        state = state_on_chromosome(own, pos, max_gap_bp) if sample in profiled else CopyState()
        clonality = estimate_clonality(
            alt, alt + ref, purity.get(sample, nan), state, germline=origin == "germline"
        )
        rows.append((*vars(state).values(), *vars(clonality).values()))
    types = {
        "total_cn": "float64",
        "minor_cn": "float64",
        "cell_fraction": "float64",
        "loh": "object",
        "cn_detail": "str",
    }
    types |= {field.name: "float64" if field.type is float else "str" for field in fields(Clonality)}
    return pd.DataFrame(rows, variants.index, list(types), dtype=object).astype(types)
