from typing import Any

import click

from integrate.commands._options import cases_option
from labels.core.cli import files_option, out_option, samples_option, seed_option


@click.command()
@cases_option
@files_option(
    "--worklist", "A filled worklist (.xlsx, .csv or .tsv) to read back. Repeats, for several reviewers."
)
@files_option(
    "--labels", "The original labels, so that the revised ones keep the tumours that were not audited."
)
@samples_option
@click.option("--blinded", is_flag=True, help="Shuffle the worklist, and hide labels, calls and evidence.")
@click.option(
    "--controls", type=click.IntRange(0), default=0, metavar="N", help="Mix in this many concordant cases."
)
@seed_option
@out_option
def command(**options: Any) -> None:
    """Write a pathologist's worklist of discordant cases, or read one back."""
    from integrate.review.report import answer
    from integrate.review.run import review_cases

    click.echo(answer(review_cases(**options)))
    click.echo(f"Report: {options['out'] / 'report.html'}")
