"""What `run` and `demo` print at the end."""

from typing import TYPE_CHECKING

import click

from labels.core.errors import listing

if TYPE_CHECKING:
    from integrate.study.run import StudyResult


def conclude(result: "StudyResult") -> None:
    from integrate.study.report import answer

    finding, page = answer(result.steps)
    click.echo(f"\n{finding}\nOpen {page}, or {result.folder / 'report.html'} for every stage.")
    if result.failed_slides:
        raise click.ClickException(
            f"Left out: {listing(result.failed_slides)}. Each stage's slides.tsv gives the causes."
        )
