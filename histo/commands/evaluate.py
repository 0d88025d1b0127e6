from pathlib import Path
from typing import Any

import click

from labels.core.cli import files_option, include_option, out_option, samples_option


@click.command()
@files_option("--predictions", "predictions.tsv from histo train or histo predict.", required=True)
@files_option("--truth", "Any table with a patient, sample or slide id.", required=True)
@click.option("--column", required=True, metavar="NAME", help="The column of --truth to score against.")
@click.option(
    "--positive",
    required=True,
    multiple=True,
    metavar="VALUE",
    help="A positive value, or a rule like '>=42'. Repeats.",
)
@click.option(
    "--negative",
    multiple=True,
    metavar="VALUE",
    help="A negative value. Repeats.  [default: every other known one]",
)
@out_option
@click.option("--subgroup", multiple=True, metavar="COLUMN", help="Also report by this column. Repeats.")
@files_option("--compare", "Another model's predictions, for a paired test. Repeats.")
@click.option("--sensitivity", type=float, metavar="X", help="Also give the threshold for this sensitivity.")
@samples_option
@include_option
def command(predictions: tuple[Path, ...], truth: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Score predictions against any other truth."""
    from histo.evaluate import evaluate_predictions

    result = evaluate_predictions(predictions, truth, out=out, **options)
    click.echo(f"{result.headline} See {out / 'report.html'}")
