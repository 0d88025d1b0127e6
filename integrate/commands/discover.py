from typing import Any

import click

from integrate.commands import _options
from labels.core.cli import files_option, genome_option, out_option, samples_option


@click.command()
@_options.cases_option
@_options.mutations_option
@_options.segments_option
@files_option("--sv", "Structural variants: VCF, BEDPE or cBioPortal. Repeats.")
@_options.annotations_option
@_options.gtf_option
@samples_option
@genome_option
@click.option(
    "--fdr",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    default=0.05,
    show_default=True,
    metavar="X",
    help="False discovery rate.",
)
@click.option(
    "--min-carriers",
    type=click.IntRange(1),
    default=3,
    show_default=True,
    metavar="N",
    help="Test a feature only if this many tumours have it.",
)
@_options.figure_format_option
@out_option
def command(**options: Any) -> None:
    """Search the unexplained false positives for other genes and features."""
    from integrate.discover.report import answer
    from integrate.discover.run import discover_features

    click.echo(answer(discover_features(**options), options["fdr"]))
    click.echo(f"Report: {options['out'] / 'report.html'}")
