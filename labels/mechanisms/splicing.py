"""Variants that disturb splicing, and other variants outside the coding sequence."""

from collections.abc import Iterable, Mapping
from math import isnan

from labels.alleles import reverse_complement
from labels.consequences import PROTEIN_CHANGING
from labels.genes import Gene, Junction
from labels.mechanisms.findings import Assessment, Finding, Standing, Verdict, absent, not_assessed
from labels.mechanisms.locus import Locus
from labels.mechanisms.variants import Variant

# The most conserved bases beside the canonical two, with what the splice-site consensus has there.
_CONSENSUS = {
    ("donor", -1): "G",
    ("donor", 3): "AG",
    ("donor", 4): "A",
    ("donor", 5): "G",
    ("acceptor", -3): "CT",
}


def splice_variants(locus: Locus, variants: Iterable[Variant], by_reads: Mapping[str, Verdict]) -> Assessment:
    """``by_reads`` says, by tumour, whether its own reads were deep enough to rule a variant out."""
    findings = []
    for variant in variants:
        junction = nearest_junction(locus.gene, variant)
        if variant.germline or junction is None or abs(junction.offset) > locus.settings.junction_distance_bp:
            continue
        if variant.consequence == "splice_site":
            findings.append(variant.finding("hit", _place(junction)))
        elif not variant.lof or variant.consequence not in PROTEIN_CHANGING:
            damaging, why = _effect(locus, variant, junction)
            if damaging or variant.consequence not in PROTEIN_CHANGING:
                findings.append(_screened(locus, variant, damaging, _place(junction), why))

    def otherwise(sample: str) -> Verdict:
        by_calls = _silent_calls(locus, sample) or absent("no splice variant among the calls")
        return by_calls.given(by_reads.get(sample))

    return Assessment(findings, otherwise)


def noncoding_variants(locus: Locus, variants: Iterable[Variant]) -> Assessment:
    """Variants that change no protein and lie too far from a junction for ``splice_variants``."""
    findings = []
    for variant in variants:
        junction = nearest_junction(locus.gene, variant)
        near = junction is not None and abs(junction.offset) <= locus.settings.junction_distance_bp
        if not (near or variant.germline or variant.consequence in (*PROTEIN_CHANGING, "unknown")):
            damaging, why = _effect(locus, variant, None)
            findings.append(
                _screened(locus, variant, damaging, str(locus.gene.locate(variant.allele.start)), why)
            )

    def otherwise(sample: str) -> Verdict:
        if unseen := _silent_calls(locus, sample):
            return unseen
        if not locus.introns_covered:
            return not_assessed("introns and promoter were not sequenced, or --assay does not say so")
        return absent("no pathogenic or splice-altering variant in introns, UTRs or flanks")

    return Assessment(findings, otherwise)


def nearest_junction(gene: Gene, variant: Variant) -> Junction | None:
    junctions = filter(None, map(gene.junction, (variant.allele.start, variant.allele.end)))
    return min(junctions, key=lambda junction: abs(junction.offset), default=None)


def _silent_calls(locus: Locus, sample: str) -> Verdict | None:
    """Why a tumour's calls cannot show that silent and intronic variants are absent, if they cannot."""
    if why := locus.unsequenced(sample):
        return not_assessed(why)
    if not locus.has_noncoding_calls(sample):
        return not_assessed(
            "the mutation file has no silent or intronic calls at all, so they were probably removed"
        )
    return None


def _effect(locus: Locus, variant: Variant, junction: Junction | None) -> tuple[bool, str]:
    """Whether a variant is likely to damage the transcript, and why: ClinVar, a score, or its position."""
    cut_off = locus.settings.min_splice_score
    scored = (
        ""
        if isnan(variant.splice_score)
        else f"splice score {variant.splice_score:.2f} ({variant.splice_source})"
    )
    if variant.lof:
        return True, "on the pathogenic list"
    # ClinVar may call a missense variant pathogenic for its protein change, which is not splicing.
    if variant.benign or (variant.pathogenic and variant.consequence not in PROTEIN_CHANGING):
        return variant.pathogenic, scored
    if scored:
        return variant.splice_score >= cut_off, scored + f", under {cut_off:g}" * (
            variant.splice_score < cut_off
        )
    if junction is None:
        return False, "unscored, and not known to be pathogenic"
    if _breaks_consensus(locus.gene, variant):
        return True, "unscored, at a conserved position"
    return False, "unscored, and at no conserved position"


def _breaks_consensus(gene: Gene, variant: Variant) -> bool:
    allele = variant.allele
    if allele.is_insertion:
        # An insertion shifts the donor's later bases, but leaves the acceptor's last three alone.
        sides = [gene.junction(pos) for pos in (allele.start, allele.end)]
        return all(side is not None and side.site == "donor" and 1 <= side.offset <= 5 for side in sides)
    for at, pos in enumerate(range(allele.start, min(allele.end, allele.start + 1000) + 1)):
        junction = gene.junction(pos)
        if junction and (kept := _CONSENSUS.get((junction.site, junction.offset))):
            if allele.growth:
                return True
            bases = (allele.ref[at], allele.alt[at])
            ref, alt = bases if gene.strand == "+" else map(reverse_complement, bases)
            # Healthy sites often depart from the consensus at +3, +4 and -3, though hardly ever to G at -3.
            always = junction.offset in (-1, 5) or (junction.offset, alt) == (-3, "G")
            if alt not in kept and ref != alt and (ref in kept or always):
                return True
    return False


def _place(junction: Junction) -> str:
    if junction.site == "donor" and junction.offset == -1:
        return f"last base of exon {junction.intron}"
    return f"{junction.site} {junction.offset:+d} of intron {junction.intron}"


def _screened(locus: Locus, variant: Variant, damaging: bool, *facts: str) -> Finding:
    """The paper's filters. A damaging variant that is only too shallow is undecided, not absent."""
    settings, assay = locus.settings, locus.assay
    min_depth = settings.min_depth(assay or "panel")
    standing: Standing = "hit" if damaging else "set_aside"
    why = ""
    if variant.lof:
        return variant.finding(standing, *facts)
    if variant.population_af > settings.max_population_frequency:
        standing, why = "set_aside", f"population frequency over {settings.max_population_frequency:g}"
    elif variant.vaf < settings.min_allele_fraction:
        standing, why = "set_aside", f"allele fraction under {settings.min_allele_fraction:g}"
    elif damaging and variant.depth < min_depth:
        standing = "undecided"
        why = f"depth under the {min_depth} needed " + (
            f"with --assay {assay}" if assay else "of a panel; give --assay for any other"
        )
    return variant.finding(standing, *facts, why)
