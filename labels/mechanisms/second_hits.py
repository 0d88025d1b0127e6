"""Whether a hit leaves a tumour with no working copy of the gene."""

from collections.abc import Mapping, Sequence

from labels.mechanisms.findings import Finding

Phases = Mapping[frozenset[object], str]
"""``cis`` or ``trans``, for the pairs of one tumour's alleles that reads have phased."""


def settle_second_hits(findings: Sequence[Finding], phases: Phases, doubt: str) -> None:
    """Fill in ``biallelic`` for one tumour's inactivating findings at one gene.

    ``doubt`` says why the tumour's lack of LOH cannot be trusted, if it cannot.
    """
    hits = [
        found for found in findings if found.standing == "hit" and found.clonality.lost_allele != "mutant"
    ]
    for finding in findings:
        if not finding.found or finding.biallelic:
            continue
        finding.biallelic, why = _by_loh(finding, doubt)
        partners = [(other, _phase(finding, other, phases)) for other in hits if other is not finding]
        second = next(((other, phase) for other, phase in partners if phase in ("trans", "unknown")), None)
        if finding.standing == "doubtful":
            finding.biallelic = "unknown"
        elif finding.biallelic != "yes" and second and finding in hits:
            phase = "in trans" if second[1] == "trans" else "phase unknown"
            finding.biallelic, why = "yes", f"second hit: {second[0].name} ({phase})"
        elif in_cis := next((other for other, phase in partners if phase == "cis"), None):
            finding.facts.append(f"in cis with {in_cis.name}, so one hit")
        finding.facts.append(why)


def _by_loh(finding: Finding, doubt: str) -> tuple[str, str]:
    loh, lost = finding.state.loh, finding.clonality.lost_allele
    if lost == "mutant":
        return "no", ""
    if loh and finding.event == "germline" and lost != "wild_type":
        # A somatic variant that is still seen lies on the allele that was kept. A germline one need not.
        return "unknown", "the tumour's reads are needed to tell which allele LOH removed"
    if loh:
        return "yes", ""
    return ("no", "") if loh is False and not doubt else ("unknown", doubt)


def _phase(one: Finding, other: Finding, phases: Phases) -> str:
    """``same`` for two records of one event."""
    if one.allele and one.allele == other.allele:
        return "same"
    by_reads = phases.get(frozenset((one.allele, other.allele)))
    return by_reads or ("same" if one.event == other.event else "unknown")
