from typing import Any

import click

from integrate.commands import _options
from labels.core.cli import (
    file_option,
    files_option,
    genome_option,
    include_option,
    out_option,
    samples_option,
)


@click.command()
@_options.predictions_option
@_options.mutations_option
@_options.segments_option
@files_option("--evidence", "evidence.tsv of `labels screen`. Repeats.")
@files_option("--expression", "Expression by gene symbol and tumour. Repeats.")
@files_option("--methylation", "Promoter beta values by gene symbol and tumour. Repeats.")
@_options.annotations_option
@click.option(
    "--genes", multiple=True, metavar="A,B,...", help="Genes to profile, in place of the repair genes."
)
@file_option("--gene-sets", "GMT file, in place of the built-in immune gene sets.")
@_options.gtf_option
@samples_option
@include_option
@genome_option
@_options.figure_format_option
@out_option
def command(**options: Any) -> None:
    """Describe each predicted class: lesions, silencing, MSI, burden and immunity."""
    from integrate.profile.report import answer
    from integrate.profile.run import profile_classes

    click.echo(answer(profile_classes(**options)))
    click.echo(f"Report: {options['out'] / 'report.html'}")
