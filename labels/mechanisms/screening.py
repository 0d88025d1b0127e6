"""Every mechanism, at every gene of a biomarker, in every tumour."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import pandas as pd

from labels.cohort import Cohort, load_cohort
from labels.core.errors import UsageError, listing
from labels.core.files import as_list
from labels.core.progress import progress
from labels.core.samples import Join, read_samples
from labels.genes import Gene, builtin_genes
from labels.inputs import Inputs
from labels.mechanisms import coding, deletions, expression, splicing
from labels.mechanisms.assays import Assays, Roster, open_alignments
from labels.mechanisms.databases import Databases, score_locally
from labels.mechanisms.evidence import Located, evidence_table, measured
from labels.mechanisms.findings import INACTIVATING, ROLES, Assessment, Finding
from labels.mechanisms.locus import Locus
from labels.mechanisms.methylation import CALL_COLUMNS, call_methylation
from labels.mechanisms.partners import Partners
from labels.mechanisms.reads import Pair, Review, review_reads
from labels.mechanisms.rearrangements import structural_variants
from labels.mechanisms.second_hits import settle_second_hits
from labels.mechanisms.splice_model import SpliceModel
from labels.mechanisms.variants import Variant, called_variants
from labels.readers.junctions import Junction
from labels.readers.structural import read_structural_variants
from labels.rules.base import GeneSettings


@dataclass
class Screening:
    """The evidence, and what the report draws from. ``samples`` has patient_id, sample_id and purity."""

    samples: pd.DataFrame
    evidence: pd.DataFrame
    findings: list[Located]
    genes: dict[str, Gene]
    junctions: list[Junction]
    joins: dict[str, Join]
    facts: dict[str, object]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    cohort: Cohort | None = None
    pairs: dict[str, Pair] = field(default_factory=dict)
    coverage: pd.DataFrame = field(default_factory=pd.DataFrame)
    controls: pd.DataFrame = field(default_factory=pd.DataFrame)

    @property
    def remarks(self) -> list[str]:
        return [*(join.summary(kind) for kind, join in self.joins.items()), *self.notes]


@dataclass
class _Data:
    """All that was read, under the cohort's sample ids."""

    cohort: Cohort
    junctions: list[Junction]
    searched: set[str] | None
    pairs: dict[str, Pair]
    methylation: pd.DataFrame
    controls: pd.DataFrame
    expression: pd.DataFrame
    databases: Databases
    splice_model: SpliceModel | None
    partners: Partners


def screen_cohort(settings: GeneSettings, inputs: Inputs, assays: Assays) -> Screening:
    data = _load(settings, inputs, assays)
    cohort = data.cohort
    assessments: dict[tuple[str, str], Assessment] = {}
    coverage = []
    for symbol, gene in cohort.genes.items():
        locus = Locus(gene, cohort, settings)
        variants, reviews = _variants(locus, data)
        own = _assess(locus, data, variants, reviews)
        _settle(locus, own, reviews)
        assessments |= {(symbol, mechanism): own[mechanism] for mechanism in ROLES}
        coverage += [row for review in reviews.values() for row in review.coverage]
    findings = [Located(*key, one) for key, assessment in assessments.items() for one in assessment.findings]
    return Screening(
        *(
            cohort.samples,
            evidence_table(cohort.samples, assessments),
            findings,
            cohort.genes,
            data.junctions,
        ),
        *(cohort.joins, cohort.facts, cohort.notes, [*cohort.warnings, *_warnings(data, findings)]),
        *(cohort, data.pairs, pd.DataFrame(coverage), data.controls),
    )


def _load(settings: GeneSettings, inputs: Inputs, assays: Assays) -> _Data:
    model = SpliceModel() if assays.splice_model else None
    sheet = read_samples(inputs.samples)
    calls = read_structural_variants(
        inputs.sv, tumour_sample=as_list(inputs.tumour_sample), known=sheet.ids, roles=sheet.roles
    )
    tumours, normals = (open_alignments(files, inputs.reference) for files in (assays.bam, assays.normal_bam))
    databases = Databases(gnomad=assays.gnomad, clinvar=assays.clinvar, spliceai=assays.spliceai)
    clues = [*calls.clues, *databases.clues, *(clue for file in (*tumours, *normals) for clue in file.clues)]
    placed = (inputs.mutations, inputs.germline, inputs.segments, inputs.sv, assays.bam, assays.probes)
    cohort = load_cohort(inputs, settings, clues=clues, positional=any(map(as_list, placed)))
    if unplaced := [symbol for symbol in settings.genes if symbol not in cohort.genes]:
        raise UsageError(
            f"The screen needs the exons of {listing(unplaced)}, which are not built in.\n"
            "Give --gtf, or a [[models]] table in the biomarker file."
        )
    genes, roster = list(cohort.genes.values()), Roster(cohort.sheet, cohort.samples)
    junctions, searched = roster.junctions(calls, settings.screen.breakpoint_window_bp)
    if assays.sv_complete or settings.screen.sv_complete:
        searched.update(cohort.samples.loc[cohort.samples["sequenced"], "sample_id"])
    profiled = cohort.samples["sequenced"] | cohort.samples["has_segments"]
    pairs = roster.pairs(tumours, normals, set(cohort.samples.loc[profiled, "sample_id"]))
    methylation, controls = call_methylation(assays, genes, settings.screen, roster, cohort.build_known)
    low = pd.DataFrame(columns=CALL_COLUMNS)
    if as_list(assays.expression):
        values = expression.read_expression(assays.expression, genes, as_list(assays.expression_column))
        values["sample_id"] = values["sample"].map(roster.add("Expression", values["sample"]))
        low = expression.call_low(values.dropna(subset="sample_id"), settings.screen)
    if calls.calls:
        cohort.notes.append(
            f"{len(calls.calls):,} structural variant calls make {len(junctions):,} junctions; "
            f"{calls.filtered:,} records failed their caller's filter."
        )
    cohort = replace(
        cohort, samples=_with_newcomers(cohort.samples, roster), joins=cohort.joins | roster.joins
    )
    return _Data(
        cohort,
        junctions,
        searched if as_list(inputs.sv) else None,
        pairs,
        methylation,
        controls,
        low,
        databases,
        model,
        Partners((builtin_genes(cohort.build) | cohort.genes).values(), inputs.gtf or settings.gtf),
    )


def _with_newcomers(samples: pd.DataFrame, roster: Roster) -> pd.DataFrame:
    """Tumours that only the screen's own inputs name are neither sequenced nor segmented."""
    flags = samples.select_dtypes(bool).columns
    everyone = roster.samples().merge(samples, how="left", on=["patient_id", "sample_id"])
    everyone[flags] = everyone[flags].eq(True)
    return everyone


def _variants(locus: Locus, data: _Data) -> tuple[list[Variant], dict[str, Review]]:
    variants = called_variants(locus)
    by_sample = defaultdict(list)
    for variant in variants:
        by_sample[variant.sample_id].append(variant)
    reviews = {}
    for sample, pair in (
        progress(data.pairs.items(), what=f"Reads at {locus.gene.symbol}") if data.pairs else ()
    ):
        reviews[sample] = review_reads(locus, sample, pair, by_sample[sample])
        variants += reviews[sample].uncalled
    data.databases.annotate(locus, variants)
    if data.splice_model:
        score_locally(data.splice_model, locus, variants)
    return variants, reviews


def _assess(
    locus: Locus, data: _Data, variants: Sequence[Variant], reviews: Mapping[str, Review]
) -> dict[str, Assessment]:
    cohort, symbol = data.cohort, locus.gene.symbol

    intragenic, rearranged = structural_variants(locus, data.junctions, data.searched, data.partners)
    by_reads = {sample: review.verdict for sample, review in reviews.items()}
    tested = set(cohort.samples.loc[cohort.samples["germline_calls"], "sample_id"])
    methylated = measured(
        data.methylation[data.methylation["gene"] == symbol], "promoter methylated", "no methylation assay"
    )
    low = measured(data.expression[data.expression["gene"] == symbol], "low expression", "no expression data")
    for finding in methylated.findings:
        finding.start = finding.end = locus.gene.tss
        finding.state = locus.state_of_gene(finding.sample_id)
        finding.facts.append(finding.state.detail)
    for finding in low.findings:
        finding.biallelic = "unknown"
    return {
        "somatic_lof": coding.somatic_loss_of_function(locus, variants, by_reads),
        "homozygous_deletion": deletions.homozygous_deletions(locus),
        "intragenic_deletion": intragenic,
        "rearrangement": rearranged,
        "splice": splicing.splice_variants(locus, variants, by_reads),
        "noncoding": splicing.noncoding_variants(locus, variants),
        "promoter_methylation": methylated,
        "germline": coding.germline_variants(locus, variants, tested),
        "missense_loh": coding.missense_with_loh(locus, variants),
        "low_expression": low,
        "loh": deletions.loss_of_heterozygosity(locus),
    }


def _settle(locus: Locus, assessments: Mapping[str, Assessment], reviews: Mapping[str, Review]) -> None:
    by_sample: dict[str, list[Finding]] = defaultdict(list)
    for mechanism in INACTIVATING:
        for finding in assessments[mechanism].findings:
            by_sample[finding.sample_id].append(finding)
    for sample, findings in by_sample.items():
        settle_second_hits(findings, reviews[sample].phases if sample in reviews else {}, locus.doubt(sample))
    # Methylation can silence both alleles, so heterozygosity does not show that one still works.
    for finding in assessments["promoter_methylation"].findings:
        finding.biallelic = "yes" if finding.biallelic == "yes" else "unknown"


def _warnings(data: _Data, findings: Sequence[Located]) -> list[str]:
    warnings = []
    shallow = sum(
        mechanism in ("splice", "noncoding") and one.standing == "undecided" for _, mechanism, one in findings
    )
    if shallow and not data.cohort.assay:
        warnings.append(
            f"{shallow} splice or non-coding variant(s) are too shallow for a panel. "
            "If these are exomes or genomes, give --assay."
        )
    if data.pairs and not data.cohort.reference:
        warnings.append(
            "Without --reference, the reads are not searched for variants that the caller missed."
        )
    if len(data.controls) and (failed := int((~data.controls["passed"]).sum())):
        warnings.append(
            f"{failed} ddPCR control(s) failed, so their plates' wells of that assay are left out."
        )
    return warnings
