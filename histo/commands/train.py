from pathlib import Path
from typing import Any

import click

from histo.commands import _models
from histo.commands._cluster import slurm_options
from histo.models.names import ARCHITECTURES, PROTOCOLS
from labels.core.cli import file_option, files_option, include_option, out_option, samples_option, seed_option


@click.command()
@files_option("--labels", "labels.tsv, or any table with patient_id and label.", required=True)
@_models.features_option
@_models.slides_option
@out_option
@samples_option
@include_option
@click.option("--architecture", type=click.Choice(list(ARCHITECTURES)), help="The model.  [default: blend]")
@click.option(
    "--protocol",
    type=click.Choice(list(PROTOCOLS)),
    default="default",
    help="Follow a paper's recipe, with its architecture.",
)
@click.option(
    "--group-by",
    type=click.Choice(["patient", "site"]),
    default="patient",
    show_default=True,
    help="What the folds keep together.",
)
@click.option("--target", metavar="COLUMN", help="Learn this column of numbers in --labels, such as score.")
@click.option(
    "--sensitivity", type=float, metavar="X", help="Set the threshold for this sensitivity, not for F1."
)
@click.option("--folds", type=int, default=10, show_default=True, metavar="N", help="The most folds.")
@click.option(
    "--epochs", type=click.IntRange(1), metavar="N", help="The most epochs, in place of the recipe's."
)
@_models.top_k_option
@file_option("--tile-filter", "Keep only invasive tiles, by a filter from histo train-filter.")
@_models.tile_scores_option
@click.option(
    "--tile-threshold",
    type=float,
    default=0.1,
    show_default=True,
    metavar="X",
    help="The least invasive score kept, where tiles have one; 0 keeps all.",
)
@click.option("--encoder", metavar="NAME", help="With --slides: as for histo embed.  [default: resnet34]")
@_models.weights_option
@click.option("--mpp", type=float, metavar="X", help="With --slides: microns per pixel of the tiles.")
@_models.slide_mpp_option
@click.option(
    "--memory-gb",
    type=click.FloatRange(0, 1e6, min_open=True),
    default=4.0,
    show_default=True,
    metavar="X",
    help="Memory for features; the rest stream from disk.",
)
@seed_option
@_models.device_option
@slurm_options
def command(labels: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Train and cross-validate a model.

    An interrupted run resumes when it is started again.
    """
    from histo.train import train_model

    result = train_model(labels, out=out, **options)
    click.echo(f"{result.headline} See {out / 'report.html'}")
    _models.exit_if_failed(result.failures, out)
