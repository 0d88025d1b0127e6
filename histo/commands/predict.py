from pathlib import Path
from typing import Any

import click

from histo.commands import _models
from labels.core.cli import file_option, include_option, out_option, samples_option


@click.command()
@file_option("--model", "The --out folder of histo train.", required=True)
@_models.features_option
@_models.slides_option
@out_option
@samples_option
@include_option
@click.option(
    "--threshold", type=float, metavar="X", help="Call at this probability, not at the model's own."
)
@click.option(
    "--encoder", metavar="NAME", help="With --slides: the model's encoder, if its folder has moved."
)
@click.option(
    "--early-stop", is_flag=True, help="With --slides: embed random tiles only until the call is settled."
)
@_models.tile_scores_option
@_models.weights_option
@_models.slide_mpp_option
@_models.device_option
def command(model: Path, out: Path, **options: Any) -> None:
    """Score tumours with a trained model."""
    from histo.predict import predict_cases

    result = predict_cases(model, out=out, **options)
    calls = result.predictions["call"]
    positive = f", {(calls == 'positive').sum():,} called positive" if (calls != "").any() else ""
    click.echo(f"{len(calls):,} tumours{positive}. See {out / 'predictions.tsv'}")
    _models.exit_if_failed(result.failures, out)
