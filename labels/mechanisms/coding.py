"""Variants in the coding sequence: somatic loss of function, germline variants and missense candidates."""

from collections.abc import Collection, Iterable, Mapping

from labels.mechanisms.findings import Assessment, Finding, Standing, Verdict, absent, not_assessed
from labels.mechanisms.locus import Locus
from labels.mechanisms.variants import Variant

_BY_LOH: dict[bool | None, Standing] = {True: "hit", False: "set_aside", None: "undecided"}


def somatic_loss_of_function(
    locus: Locus, variants: Iterable[Variant], by_reads: Mapping[str, Verdict]
) -> Assessment:
    findings = []
    for variant in variants:
        if variant.lof and not variant.germline:
            # No caller has shown that a variant seen only in the reads is somatic.
            if not variant.called and variant.harmless(locus.settings):
                findings.append(variant.finding("set_aside", "benign or common"))
            else:
                findings.append(variant.finding("hit", "on the pathogenic list" * variant.listed))
        elif variant.consequence == "unknown":
            findings.append(variant.finding("undecided", "its reference allele does not match the FASTA"))
    return Assessment(
        findings,
        lambda sample: _no_call(locus, sample, "no somatic loss-of-function variant").given(
            by_reads.get(sample)
        ),
    )


def missense_with_loh(locus: Locus, variants: Iterable[Variant]) -> Assessment:
    """Candidates only: nothing here shows that the protein is broken, so they are never bi-allelic."""
    findings = []
    for variant in variants:
        if variant.consequence not in ("missense", "inframe") or variant.lof or variant.germline:
            continue
        if variant.harmless(locus.settings):
            finding = variant.finding("set_aside", "benign or common")
        else:
            finding = variant.finding(_BY_LOH[variant.state.loh])
        finding.biallelic = "unknown"
        findings.append(finding)
    return Assessment(
        findings, lambda sample: _no_call(locus, sample, "no missense or in-frame change with LOH")
    )


def germline_variants(locus: Locus, variants: Iterable[Variant], tested: Collection[str]) -> Assessment:
    findings = [found for variant in variants if variant.germline and (found := _germline(locus, variant))]

    def otherwise(sample: str) -> Verdict:
        if sample not in tested:
            return not_assessed("no germline calls for this patient")
        return (
            absent("no pathogenic germline variant")
            if locus.on_panel(sample)
            else not_assessed("the panel does not cover the gene")
        )

    return Assessment(findings, otherwise)


def _germline(locus: Locus, variant: Variant) -> Finding | None:
    """ClinVar or the user's list decides; failing both, a rare loss-of-function variant counts."""
    gene, settings = locus.gene, locus.settings
    if variant.pathogenic or variant.listed:
        return variant.finding("hit", "on the pathogenic list" * variant.listed)
    if not (variant.lof or variant.splice_score >= settings.min_splice_score):
        return None
    if variant.harmless(settings):
        return variant.finding("set_aside", "benign or common")
    if not variant.lof:
        return variant.finding(
            "doubtful",
            f"splice score {variant.splice_score:.2f} ({variant.splice_source})",
            "flagged: a prediction only",
        )
    last_exon = gene.exons_between(variant.allele.start, variant.allele.end) == [len(gene.exons)]
    if last_exon and variant.consequence != "splice_site" and len(gene.exons) > 1:
        return variant.finding(
            "doubtful", "flagged: truncations in the last exon are often harmless; give --clinvar"
        )
    return variant.finding("hit")


def _no_call(locus: Locus, sample: str, detail: str) -> Verdict:
    why = locus.unsequenced(sample)
    return not_assessed(why) if why else absent(detail)
