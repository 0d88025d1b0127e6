from typing import Any

import click

from integrate.commands._options import annotations_option, figure_format_option, predictions_option
from labels.core.cli import file_option, files_option, include_option, out_option, samples_option


@click.command()
@predictions_option
@files_option("--evidence", "evidence.tsv of `labels screen`. Repeats.")
@files_option("--labels", "Labels of an external cohort, whose predictions carry none.")
@samples_option
@include_option
@annotations_option
@file_option("--explanations", "Folder of `histo explain`, for heatmaps and top tiles in the report.")
@figure_format_option
@out_option
def command(**options: Any) -> None:
    """Find out which of a model's errors are real biology."""
    from integrate.audit.findings import answer
    from integrate.audit.run import audit_predictions

    click.echo(answer(audit_predictions(**options)))
    click.echo(f"Report: {options['out'] / 'report.html'}")
