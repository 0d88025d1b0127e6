from pathlib import Path
from typing import Any

import click

from histo.commands import _models
from labels.core.cli import file_option, files_option, include_option, out_option, samples_option, seed_option


@click.command()
@file_option("--model", "The --out folder of histo train.", required=True)
@_models.features_option
@files_option("--slides", "The slides that the features came from, for pictures of the tissue.")
@out_option
@samples_option
@include_option
@files_option("--labels", "Labels of tumours that the model was not trained on.")
@click.option(
    "--tile-size",
    type=click.IntRange(1, 100_000),
    metavar="N",
    help="A tile's side in level-0 pixels, for features that do not state it (CLAM).",
)
@_models.tile_scores_option
@_models.slide_mpp_option
@click.option(
    "--latent-map/--no-latent-map", default=True, help="Map the top tiles with t-SNE.  [default: on]"
)
@seed_option
@_models.device_option
def command(model: Path, out: Path, **options: Any) -> None:
    """Show what a model looked at.

    Writes heatmaps, top tiles and GeoJSON for QuPath for each slide, and a latent map of the cohort.
    """
    from histo.explain.run import explain_model
    from labels.core.errors import listing

    result = explain_model(model, out=out, **options)
    drawn = (result.slides["heatmap"] != "").sum()
    click.echo(f"{len(result.slides):,} slides, {drawn:,} with heatmaps. See {out / 'report.html'}")
    if result.failures:
        raise click.ClickException(
            f"Failed: {listing(result.failures)}. {out / 'explanations.tsv'} gives each cause."
        )
