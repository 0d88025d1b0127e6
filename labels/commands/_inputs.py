"""Options for the inputs that several ``labels`` commands read. Each is the ``Inputs`` field of its name."""

from typing import Any

import click

from labels.core.cli import Decorator, assay_option, file_option, files_option, genome_option, samples_option


def _column_option(name: str, table: str, example: str) -> Decorator:
    text = f"Name a column of a {table} that no dialect fits, as in {example}. Repeats."
    return click.option(name, multiple=True, metavar="NAME=COLUMN", help=text)


biomarker_option = click.option(
    "--biomarker",
    required=True,
    metavar="NAME|FILE",
    help="cdh1, cdh1-any, hr-genes, hrd-sig3, hrd-scar, mmrd, mmrd-sig20, or a TOML file.",
)
mutations_option = files_option("--mutations", "Somatic calls: MAF, VCF or a folder of them.")
segments_option = files_option("--segments", "Allele-specific copy-number segments, or a folder of them.")
purity_option = files_option("--purity", "Purity table or callers' purity files, if not among the segments.")
reference_option = file_option("--reference", "Reference FASTA, for calls that are not annotated.")
tumour_sample_option = click.option(
    "--tumour-sample", multiple=True, metavar="NAME", help="A VCF's tumour column, where unclear. Repeats."
)
mutation_column_option = _column_option("--mutation-column", "mutation table", "start=Pos")
segment_column_option = _column_option("--segment-column", "segment table", "minor_cn=B")
purity_column_option = _column_option("--purity-column", "purity table", "purity=TC")


def cohort_options(command: Any) -> Any:
    """Every option that ``load_cohort`` reads."""
    options = [
        mutations_option,
        segments_option,
        purity_option,
        files_option("--germline", "Germline calls: MAF, VCF or a folder of them."),
        samples_option,
        genome_option,
        assay_option,
        files_option("--panel", "BED file of what the assay covered."),
        reference_option,
        file_option("--gtf", "Gene models, for genes that are not built in."),
        files_option("--pathogenic", "Variants that count as loss of function: a table or a VCF."),
        tumour_sample_option,
        mutation_column_option,
        segment_column_option,
        purity_column_option,
    ]
    for option in reversed(options):
        command = option(command)
    return command
