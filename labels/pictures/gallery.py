"""Which pictures a report shows. Their number is bounded, since each costs more than screening a tumour."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from itertools import chain, zip_longest
from pathlib import Path

import pandas as pd

from labels.cohort import Cohort
from labels.core.errors import UsageError, listing
from labels.core.report import Report
from labels.core.samples import read_samples
from labels.inputs import Inputs
from labels.mechanisms.evidence import Located
from labels.mechanisms.findings import ROLES
from labels.mechanisms.partners import in_gene
from labels.mechanisms.reads import pile_up
from labels.mechanisms.screening import Screening
from labels.pictures.gene import gene_picture, junction_picture
from labels.pictures.genome import genome_picture
from labels.pictures.tumour import READ_FLANK_BP, copy_number_picture, reads_picture
from labels.readers.mutations import VARIANT_KEY, MutationStream
from labels.readers.vcf import is_vcf, read_header
from labels.rules.base import GeneSettings

_MOST_GENES = 8
_MOST_PER_TUMOUR = 2
_GENOME_CAPTION = (
    "From outside in: distance from each substitution to the one before (1 bp to 100 Mb), "
    "indels, copy number, structural variants."
)


def add_gene_pictures(report: Report, screening: Screening) -> None:
    by_gene = defaultdict(list)
    for one in screening.findings:
        if one.finding.found and one.finding.start:
            by_gene[one.gene].append(one)
    for symbol in sorted(by_gene, key=lambda symbol: -len(by_gene[symbol]))[:_MOST_GENES]:
        caption = f"Hits in {symbol}. Introns are shortened; bars below the gene are structural changes."
        report.figure(gene_picture(screening.genes[symbol], by_gene[symbol]), caption)


def add_tumour_pictures(
    report: Report,
    screening: Screening,
    settings: GeneSettings,
    inputs: Inputs,
    show: Sequence[str],
    others: int,
) -> None:
    join = read_samples(inputs.samples).join(show, screening.samples)
    if join.unmatched:
        raise UsageError(f"--show names no tumour of the cohort: {listing(join.unmatched)}.")
    by_sample: dict[str, list[Located]] = defaultdict(list)
    for one in screening.findings:
        if ROLES.get(one.mechanism) != "support" and (
            one.finding.standing != "set_aside" or one.finding.sample_id in screening.pairs
        ):
            by_sample[one.finding.sample_id].append(one)
    asked = list(dict.fromkeys(join.matched.values()))
    samples = [
        *asked,
        *[sample for sample in _most_telling(screening.findings) if sample not in asked][:others],
    ]
    if not samples:
        return
    report.heading("Tumours")
    report.text(
        f"{len(samples)} tumour(s) are drawn, rare mechanisms first. --show and --pictures draw others."
    )
    rearranged = [
        sample
        for sample in samples
        if any(one.finding.junction and one.finding.found for one in by_sample[sample])
    ]
    whole = _genome_variants(screening, inputs, asked or rearranged[:1])
    for sample in samples:
        report.subheading(sample)
        own = sorted(by_sample[sample], key=lambda one: not one.finding.found)
        report.items(
            f"{one.gene} {one.mechanism.replace('_', ' ')}, {_verdict(one)}. {one.finding.detail}."
            for one in own[:10]
        )
        _add_tumour(report, screening, settings, sample, own)
        if sample in whole and (cohort := screening.cohort):
            junctions = [junction for junction in screening.junctions if junction.sample_id == sample]
            drawn = genome_picture(
                cohort.build, whole[sample], cohort.profile(sample), junctions, list(screening.genes.values())
            )

            report.figure(drawn, _GENOME_CAPTION, raster=True)


def _verdict(one: Located) -> str:
    if not one.finding.found:
        return one.finding.standing.replace("_", " ")
    return {"yes": "bi-allelic", "no": "one allele"}.get(one.finding.biallelic, "found")


def _most_telling(findings: Sequence[Located]) -> list[str]:
    """A tumour of each mechanism in turn, bi-allelic ones first. Ordinary variants come last."""
    plain = {
        (one.finding.sample_id, one.finding.allele) for one in findings if one.mechanism == "somatic_lof"
    }
    queues: dict[str, list[str]] = defaultdict(list)
    last: list[str] = []
    for one in sorted(
        (one for one in findings if one.finding.found),
        key=lambda one: (one.finding.biallelic != "yes", one.finding.sample_id),
    ):
        if ROLES.get(one.mechanism) != "support":
            ordinary = (one.finding.sample_id, one.finding.allele) in plain or one.mechanism == "missense_loh"
            (last if ordinary else queues[one.mechanism]).append(one.finding.sample_id)
    turns = zip_longest(*sorted(queues.values(), key=len))
    return list(dict.fromkeys(filter(None, chain(*turns, last))))


def _add_tumour(
    report: Report, screening: Screening, settings: GeneSettings, sample: str, findings: Sequence[Located]
) -> None:
    cohort, genes = screening.cohort, screening.genes
    for symbol in list(dict.fromkeys(one.gene for one in findings) or genes)[:_MOST_PER_TUMOUR]:
        if cohort and (cohort.profile(sample)["chrom"] == genes[symbol].chrom).any():
            report.figure(
                copy_number_picture(cohort.profile(sample), genes[symbol], cohort.build),
                f"Copy number at {symbol}.",
            )
    junctions = [
        junction
        for one in findings
        if (junction := one.finding.junction)
        and junction.first.pos
        and (
            one.gene not in genes
            or any(in_gene(genes[one.gene], end) for end in (junction.first, junction.second))
        )
    ]
    for junction in junctions[:_MOST_PER_TUMOUR]:
        report.figure(
            junction_picture(junction, list(genes.values())),
            "Pale exons are left out of the joined sequence.",
        )
    if cohort and sample in screening.pairs:
        variants = {one.finding.allele: one for one in findings if one.finding.allele}
        for allele, one in list(variants.items())[:_MOST_PER_TUMOUR]:
            chrom, window = (
                genes[one.gene].chrom,
                (allele.start - READ_FLANK_BP, allele.start + READ_FLANK_BP),
            )
            pileup = pile_up(screening.pairs[sample].tumour, chrom, [window], settings.screen)
            bases = cohort.reference.fetch(chrom, *window) if cohort.reference else ""
            if pileup.over(allele.start, allele.start):
                caption = f"Tumour reads at {one.gene} {one.finding.name}."
                report.figure(reads_picture(pileup, chrom, allele, bases), caption)


def _genome_variants(screening: Screening, inputs: Inputs, samples: Sequence[str]) -> dict[str, pd.DataFrame]:
    """Some tumours' somatic calls over the whole genome, which the screen itself never loads."""
    cohort = screening.cohort
    if cohort is None or not samples:
        return {}
    ids = {name: sample for name, sample in cohort.ids["Mutations"].items() if sample in samples}
    stream = MutationStream(
        inputs.mutations if ids else None,
        annotations=False,
        tumour_sample=inputs.tumour_sample,
        known=cohort.sheet.ids,
        roles=cohort.sheet.roles,
        columns=inputs.mutation_column,
        samples=ids,
    )
    stream.files = [file for file in stream.files if not _is_anothers_vcf(file, cohort, ids)]
    calls = pd.concat(
        chunk[chunk["sample_id"].isin(list(ids)) & chunk["passed"] & (chunk["origin"] != "germline")]
        for chunk in stream
    )
    calls = calls.assign(sample_id=calls["sample_id"].map(ids)).drop_duplicates(VARIANT_KEY)
    return {sample: calls[calls["sample_id"] == sample] for sample in samples}


def _is_anothers_vcf(file: object, cohort: Cohort, names: Collection[str]) -> bool:
    if not (isinstance(file, Path) and is_vcf(file)):
        return False
    header = read_header(file)
    known = cohort.sheet.ids
    return not any(header.sample_id(column, known) in names for column in [None, *range(len(header.samples))])
