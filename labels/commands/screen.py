from typing import Any

import click

from labels.commands._inputs import biomarker_option, cohort_options
from labels.core.cli import files_option, out_option


@click.command()
@biomarker_option
@cohort_options
@files_option("--sv", "Structural variants: Manta, Delly, SvABA or GRIDSS VCF, BEDPE, cBioPortal.")
@click.option(
    "--sv-complete",
    is_flag=True,
    help="Every sequenced tumour was searched, so one that --sv lacks has none.",
)
@files_option("--bam", "Tumours' reads: indexed BAM or CRAM, or a folder of them.")
@files_option("--normal-bam", "Normals' reads, where their names do not say so.")
@files_option("--methylation", "ddPCR droplet counts (QuantaSoft), or array beta values.")
@files_option("--probes", "The array's manifest: probe, chromosome and position.")
@files_option("--expression", "RNA or protein values, with genes in rows or in columns.")
@click.option(
    "--expression-column",
    multiple=True,
    metavar="[GENE=]NAME",
    help="A row or column whose name lacks the gene's symbol. Repeats.",
)
@files_option("--gnomad", "gnomAD sites VCF, for population frequencies.")
@files_option("--clinvar", "ClinVar VCF.")
@files_option("--spliceai", "VCF of SpliceAI scores.")
@click.option(
    "--splice-model",
    is_flag=True,
    help="Score unscored variants with CI-SpliceAI. Needs --reference and the splice extra.",
)
@click.option("--show", multiple=True, metavar="SAMPLE", help="Draw this tumour in the report. Repeats.")
@click.option(
    "--pictures",
    type=click.IntRange(0),
    default=4,
    show_default=True,
    metavar="N",
    help="How many other tumours the report draws.",
)
@out_option
def command(**options: Any) -> None:
    """Find every way in which each tumour has lost a gene.

    Writes evidence.tsv, findings.tsv and report.html. File options repeat, take folders and read .gz.
    """
    from labels.screen import screen_genes

    screen_genes(**options)
