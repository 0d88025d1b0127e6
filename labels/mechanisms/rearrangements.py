"""What a structural variant does to a gene: intragenic deletions, and every other break."""

from collections.abc import Collection, Iterable

from labels.genes import Gene
from labels.mechanisms.deletions import deletions_within_gene, describe_loss, removes_function
from labels.mechanisms.findings import (
    Assessment,
    Finding,
    Standing,
    Verdict,
    absent,
    exon_list,
    length_text,
    not_assessed,
)
from labels.mechanisms.locus import Locus
from labels.mechanisms.partners import Partners, in_gene
from labels.readers.junctions import Breakend, Junction

UNSEARCHED = "not in the structural variant files (see --sv-complete)"
_FOCAL_BP = 1_000_000


def structural_variants(
    locus: Locus, junctions: Iterable[Junction], searched: Collection[str] | None, partners: Partners
) -> tuple[Assessment, Assessment]:
    """Intragenic deletions, then rearrangements. ``searched`` is None when no SV calls were given."""
    deletions = [found for sample in locus.segments for found in deletions_within_gene(locus, sample)]
    breaks = []
    for junction in junctions:
        inside = [end for end in (junction.first, junction.second) if in_gene(locus.gene, end)]
        if len(inside) == 2 and junction.type == "DEL":
            deletions.append(_weighed(locus, junction, _intragenic_deletion(locus, junction)))
        elif len(inside) == 2:
            breaks.append(_weighed(locus, junction, _internal(locus, junction)))
        elif inside:
            breaks.append(_weighed(locus, junction, _break(locus, junction, inside[0], partners)))
        elif junction.type == "DEL" and _encloses(locus, junction):
            breaks.append(_weighed(locus, junction, _whole_gene_deletion(locus, junction)))
        elif any(not end.pos and end.gene == locus.gene.symbol for end in (junction.first, junction.second)):
            breaks.append(_weighed(locus, junction, _finding(junction, ["breakpoint not given"], "doubtful")))

    def otherwise(sample: str, what: str) -> Verdict:
        if searched is None:
            return not_assessed("no structural variant calls were given")
        if sample not in searched:
            return not_assessed(UNSEARCHED)
        if not locus.on_panel(sample):
            return not_assessed("the panel does not cover the gene")
        targeted = "; targeted sequencing misses most breaks deep in introns" * (
            locus.assay in ("panel", "exome")
        )
        return absent(f"no {what} among the structural variant calls{targeted}")

    return (
        Assessment(deletions, lambda sample: otherwise(sample, "deletion of exons")),
        Assessment(breaks, lambda sample: otherwise(sample, "disrupting break")),
    )


def keeps_start(gene: Gene, end: Breakend) -> bool:
    """Whether the part of the gene that stays joined at a breakend is its 5' part."""
    return end.strand == gene.strand


def kept_exons(gene: Gene, end: Breakend) -> list[int]:
    return gene.exons_between(*((gene.start, end.pos) if end.strand == "+" else (end.pos, gene.end)))


def _finding(junction: Junction, facts: list[str], standing: Standing = "hit") -> Finding:
    # A rearrangement usually leaves two junctions, so all of a tumour's are one hit.
    return Finding(junction.sample_id, str(junction), facts, standing, event="structure", junction=junction)


def _weighed(locus: Locus, junction: Junction, finding: Finding) -> Finding:
    finding.facts += [finding.state.detail, "called by " + " and ".join(junction.callers)]
    if len(junction.callers) < locus.settings.min_callers:
        finding.standing = "set_aside"
        finding.facts.append(f"fewer than {locus.settings.min_callers} callers")
    if junction.germline:
        finding.facts.append("germline")
        finding.event = "germline"
    return finding


def _intragenic_deletion(locus: Locus, junction: Junction) -> Finding:
    gene, start, end = locus.gene, junction.first.pos + 1, junction.second.pos - 1
    effective = removes_function(gene, start, end)
    facts = [
        describe_loss(gene, start, end).removeprefix("partial: "),
        _frame(gene, start, end) * effective,
        length_text(junction.span),
    ]
    finding = _finding(junction, facts, "hit" if effective else "set_aside")
    finding.start, finding.end = start, end
    finding.state = locus.state_of_gene(junction.sample_id)
    for segment in deletions_within_gene(locus, junction.sample_id):
        if segment.start <= end and segment.end >= start and segment.state.loh is False:
            finding.state = segment.state
    return finding


def _encloses(locus: Locus, junction: Junction) -> bool:
    gene, first, second = locus.gene, junction.first, junction.second
    around = first.chrom == gene.chrom and 0 < first.pos < gene.start and second.pos > gene.end
    return around and junction.span <= locus.settings.max_deletion_bp


def _whole_gene_deletion(locus: Locus, junction: Junction) -> Finding:
    """A hit only where one parent's allele was already gone; elsewhere the deletion is the LOH."""
    finding = _finding(junction, ["whole gene lost", length_text(junction.span)])
    finding.start, finding.end = junction.first.pos + 1, junction.second.pos - 1
    # Segments overshoot a deletion's ends, so LOH must hold well beyond both.
    beyond = [max(1, finding.start - _FOCAL_BP), finding.end + _FOCAL_BP]
    finding.state = locus.state_across(junction.sample_id, [*beyond, finding.start, finding.end])
    if junction.span > _FOCAL_BP:
        finding.standing = "set_aside"
        finding.facts.append("long enough for segments to show, so they decide")
    elif not finding.state.loh:
        finding.standing = "set_aside"
        finding.facts.append("nothing shows that the other allele is lost")
    return finding


def _frame(gene: Gene, start: int, end: int) -> str:
    if not (gene.cds_start < start and end < gene.cds_end):
        return ""
    if "exon" in (gene.locate(start - 1).kind, gene.locate(end + 1).kind):
        return "a break lies within an exon"
    bases = sum(high - low + 1 for low, high in gene.coding_exons if start <= low and high <= end)
    return "out of frame" if bases % 3 else "in frame"


def _internal(locus: Locus, junction: Junction) -> Finding:
    """An inversion, duplication or insertion with both ends in the gene."""
    gene, start, end = locus.gene, junction.first.pos, junction.second.pos
    places = " to ".join(
        dict.fromkeys(str(gene.locate(pos)) for pos in (start, end)[:: 1 if gene.strand == "+" else -1])
    )
    exons = gene.exons_between(start, end)
    # A tandem duplication that reaches past either end of the coding sequence leaves one whole copy of it.
    whole_copy = junction.type == "DUP" and not (gene.cds_start < start and end < gene.cds_end)
    effective = removes_function(gene, start, end) and not whole_copy
    facts = [f"within the gene, {places}", f"involves {exon_list(exons)}" if exons else "involves no exon"]
    finding = _finding(
        junction,
        [*facts, "leaves an intact coding sequence" * (not effective)],
        "hit" if effective else "set_aside",
    )
    finding.start, finding.end, finding.state = start, end, locus.state_of_gene(junction.sample_id)
    return finding


def _break(locus: Locus, junction: Junction, end: Breakend, partners: Partners) -> Finding:
    """A junction that joins part of the gene to something else."""
    gene = locus.gene
    far = junction.second if end is junction.first else junction.first
    facts = [
        f"break in {gene.locate(end.pos)}",
        _what_is_lost(gene, end),
        f"partner {partners.describe(far, gene)}",
    ]
    finding = _finding(junction, facts)
    finding.start = finding.end = end.pos
    # A break can itself cause LOH on the side that it discards, so the side that it keeps decides.
    sides = {"+": min(gene.cds_start, end.pos), "-": max(gene.cds_end, end.pos)}
    finding.state = locus.state_across(junction.sample_id, [sides[side] for side in end.strand or "+-"])
    if end.pos > gene.cds_end if gene.strand == "+" else end.pos < gene.cds_start:
        if keeps_start(gene, end) or not end.strand:
            finding.standing = "set_aside"
            facts.append("beyond the stop codon")
    elif junction.type == "DUP" and junction.span <= locus.settings.max_deletion_bp:
        finding.standing = "set_aside"
        facts.append("a tandem duplication leaves an intact copy")
    elif not far.pos and not far.gene and gene.locate(end.pos).kind == "intron":
        finding.standing = "doubtful"
        facts.append("flagged: a lone breakend in an intron may be a harmless insertion")
    return finding


def _what_is_lost(gene: Gene, end: Breakend) -> str:
    if not end.strand:
        return "orientation unknown"
    lost = exon_list(
        gene.exons_between(*((end.pos, gene.end) if end.strand == "+" else (gene.start, end.pos)))
    )
    if keeps_start(gene, end):
        return f"{lost} lost, start of transcription kept"
    return f"{lost} and the start of transcription lost"
