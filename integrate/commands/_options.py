"""Options that the commands of `integrate` share."""

import click

from labels.core.cli import files_option

annotations_option = files_option(
    "--annotations",
    "Any table with a row or a column for each tumour: histology, protein, expression. Repeats.",
)
cases_option = files_option("--cases", "cases.tsv of `integrate audit`, or its folder.", required=True)
predictions_option = files_option(
    "--predictions", "predictions.tsv of `histo train` or `predict`.", required=True
)
mutations_option = files_option("--mutations", "MAF or annotated VCF. Repeats.")
segments_option = files_option("--segments", "Allele-specific copy-number segments. Repeats.")
gtf_option = click.option(
    "--gtf",
    type=click.Path(exists=True, dir_okay=False),
    metavar="PATH",
    help="Gene models, to place deletions and SVs in genes. Without it, genes are placed by their variants.",
)
figure_format_option = click.option(
    "--figure-format",
    type=click.Choice(["svg", "pdf"], case_sensitive=False),
    default="svg",
    show_default=True,
    help="Format of the figures saved beside the report.",
)
