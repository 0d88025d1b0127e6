from typing import Any

import click

from labels.commands._inputs import mutation_column_option, mutations_option, tumour_sample_option
from labels.core.cli import assay_option, file_option, files_option, genome_option, out_option, samples_option


@click.command()
@files_option("--spectra", "Mutation counts in 96 or 83 classes, in SigProfiler's or PCAWG's layout.")
@mutations_option
@file_option("--reference", "Reference FASTA; not needed for substitutions in a MAF with a CONTEXT column.")
@assay_option
@genome_option
@click.option(
    "--tissue",
    metavar="NAME",
    help="Fit only this tissue's signatures: bladder, breast, cervix, colorectum, lung, oesophagus, ovary, "
    "pancreas, prostate, stomach or uterus.",
)
@click.option("--signature", multiple=True, metavar="NAME", help="Fit this one, with the tissue's. Repeats.")
@click.option(
    "--catalogue",
    default="v2",
    show_default=True,
    metavar="NAME|FILE",
    help="A COSMIC version (v2, v3.1, v3.4; v3.1-id for indels), or a table of your own.",
)
@click.option(
    "--catalogue-assay",
    type=click.Choice(["exome", "genome"], case_sensitive=False),
    help="What your own catalogue was made for; it is renormalised to --assay.",
)
@click.option(
    "--method",
    type=click.Choice(["likelihood", "sigprofiler"], case_sensitive=False),
    default="likelihood",
    show_default=True,
    help="sigprofiler runs SigProfilerAssignment, which gives no intervals.",
)
@samples_option
@tumour_sample_option
@mutation_column_option
@out_option
def command(**options: Any) -> None:
    """Fit mutational signatures, with an interval for each activity.

    Takes --spectra or --mutations. Writes activities.tsv, spectra.tsv, tumours.tsv and report.html.
    """
    from labels.signatures.activities import fit_signatures

    fit_signatures(**options)
