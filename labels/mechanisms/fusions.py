"""Junctions that join the 5' part of one gene to the 3' part of another."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from labels.builds import settle_build
from labels.cohort import gene_models, on_build, read_calls
from labels.core.errors import UsageError, listing
from labels.core.files import as_list
from labels.core.samples import SampleSheet, read_samples
from labels.genes import Gene
from labels.inputs import Inputs
from labels.mechanisms.assays import Roster
from labels.mechanisms.evidence import Located, evidence_table
from labels.mechanisms.findings import Assessment, Finding, Standing, Verdict, absent, exon_list, not_assessed
from labels.mechanisms.partners import in_gene
from labels.mechanisms.rearrangements import UNSEARCHED, keeps_start, kept_exons
from labels.mechanisms.screening import Screening
from labels.readers.junctions import Breakend, Junction
from labels.readers.structural import StructuralVariants, read_structural_variants
from labels.tumours import Joined, Tumours

if TYPE_CHECKING:
    from labels.rules.fusion import Settings


def screen_fusions(settings: "Settings", inputs: Inputs, sv_complete: bool = False) -> Screening:
    """Evidence with the one mechanism ``fusion``. Mutations and a sample sheet only say who was sequenced."""
    if not as_list(inputs.sv):
        raise UsageError(f"The biomarker {settings.name} needs --sv.")
    sheet = read_samples(inputs.samples)
    calls = read_structural_variants(
        inputs.sv, tumour_sample=as_list(inputs.tumour_sample), known=sheet.ids, roles=sheet.roles
    )
    genes, facts = _genes(settings, inputs, calls)
    joined = _cohort(inputs, sheet)
    roster = Roster(joined.tumours.sheet, joined.tumours.cases)
    junctions, searched = roster.junctions(calls, settings.screen.breakpoint_window_bp)
    searched |= joined.sequenced if sv_complete or settings.screen.sv_complete else set()
    samples = roster.samples().assign(purity=float("nan"))

    def otherwise(sample: str) -> Verdict:
        return absent("no junction joins these genes") if sample in searched else not_assessed(UNSEARCHED)

    findings = [found for junction in junctions if (found := _best_reading(junction, settings, genes))]
    key = (settings.partners, "fusion")
    evidence = evidence_table(samples, {key: Assessment(findings, otherwise)})
    return Screening(
        samples, evidence, [Located(*key, one) for one in findings], genes, junctions, roster.joins, facts
    )


def _cohort(inputs: Inputs, sheet: SampleSheet) -> Joined:
    joined, calls = Joined(Tumours(sheet)), read_calls(inputs, sheet, [], germline=False)
    joined.add_calls(calls)
    joined.add_sheet(calls.unread)
    return joined


def _genes(
    settings: "Settings", inputs: Inputs, calls: StructuralVariants
) -> tuple[dict[str, Gene], dict[str, object]]:
    """A gene needs no model where the calls name their genes, as cBioPortal's do."""
    models = gene_models(settings, inputs)
    unplaced = [symbol for symbol, own in models.items() if not own]
    named = {call.caller for call in calls.calls if call.gene1 or call.gene2}
    if unplaced and any(call.caller not in named for call in calls.calls):
        raise UsageError(
            f"The SV calls do not name genes, and there is no built-in model of {listing(unplaced)}.\n"
            "Give --gtf, or a [[models]] table in the biomarker file."
        )
    if len(unplaced) == len(models) or not any(call.pos1 for call in calls.calls):
        return {}, {}
    build, why = settle_build(calls.clues, inputs.genome)
    return {symbol: on_build(own, build) for symbol, own in models.items() if own}, {
        "genome": f"{build} ({why})"
    }


def _best_reading(junction: Junction, settings: "Settings", genes: Mapping[str, Gene]) -> Finding | None:
    order = ("hit", "undecided", "set_aside")
    return min(_readings(junction, settings, genes), key=lambda one: order.index(one.standing), default=None)


def _readings(junction: Junction, settings: "Settings", genes: Mapping[str, Gene]) -> Iterator[Finding]:
    """The junction read with either breakend in the 5' partner."""
    for five, three in ((junction.first, junction.second), (junction.second, junction.first)):
        upstream, downstream = (
            _partner(five, settings.five_prime, genes),
            _partner(three, settings.three_prime, genes),
        )
        if upstream is None or downstream is None or _within_one(junction, upstream or downstream, genes):
            continue
        standing, why = _orientation((genes.get(upstream), five), (genes.get(downstream), three))
        if len(junction.callers) < settings.screen.min_callers:
            standing, why = "set_aside", f"fewer than {settings.screen.min_callers} callers"
        name = f"{upstream or five.gene or five}::{downstream or three.gene or three}"
        facts = [str(junction), why, "called by " + " and ".join(junction.callers)]
        yield Finding(junction.sample_id, name, facts, standing, biallelic="unknown", junction=junction)


def _partner(end: Breakend, wanted: Sequence[str], genes: Mapping[str, Gene]) -> str | None:
    """Which wanted gene a breakend lies in; empty if any partner will do."""
    if not wanted:
        return "" if end.pos or end.gene else None
    return next((symbol for symbol in wanted if _lies_in(end, symbol, genes)), None)


def _lies_in(end: Breakend, symbol: str, genes: Mapping[str, Gene]) -> bool:
    return in_gene(genes[symbol], end) if symbol in genes and end.pos else end.gene == symbol


def _within_one(junction: Junction, symbol: str, genes: Mapping[str, Gene]) -> bool:
    return _lies_in(junction.first, symbol, genes) and _lies_in(junction.second, symbol, genes)


def _orientation(
    five: tuple[Gene | None, Breakend], three: tuple[Gene | None, Breakend]
) -> tuple[Standing, str]:
    sides = [
        (gene, end, wants_start)
        for (gene, end), wants_start in ((five, True), (three, False))
        if gene and end.strand
    ]
    if not sides:
        return "hit", "orientation not checked"
    right = [keeps_start(gene, end) == wants_start for gene, end, wants_start in sides]
    kept = " joined to ".join(f"{gene.symbol} {exon_list(kept_exons(gene, end))}" for gene, end, _ in sides)
    if all(right):
        return "hit", kept + (_frame(*sides[0][:2], *sides[1][:2]) if len(sides) == 2 else "")
    if any(right):
        return "set_aside", f"{kept}, in opposite directions"
    return "undecided", f"{kept}: only the reciprocal junction was called"


def _frame(five: Gene, five_end: Breakend, three: Gene, three_end: Breakend) -> str:
    phases = []
    for gene, end in ((five, five_end), (three, three_end)):
        if gene.locate(end.pos).kind != "intron" or not gene.cds_start < end.pos < gene.cds_end:
            return ""
        before = (exon for exon in gene.coding_exons if (exon[0] < end.pos) == (gene.strand == "+"))
        phases.append(sum(high - low + 1 for low, high in before) % 3)
    return ", in frame" if phases[0] == phases[1] else ", out of frame"
