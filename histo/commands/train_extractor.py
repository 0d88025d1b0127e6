from pathlib import Path
from typing import Any

import click

from histo.commands import _models
from labels.core.cli import file_option, files_option, out_option, samples_option, seed_option


@click.command()
@files_option("--slides", "Whole slides, or their folder.", required=True)
@file_option(
    "--diagnoses", "slide_id and diagnosis: benign, premalignant, in_situ or invasive.", required=True
)
@out_option
@samples_option
@click.option(
    "--encoder", default="seresnet50", show_default=True, metavar="NAME", help="The backbone: any timm name."
)
@file_option("--weights", "The backbone's starting weights, in place of a download.")
@click.option("--from-scratch", is_flag=True, help="Start from random weights; for very large archives.")
@click.option(
    "--mpp",
    type=click.FloatRange(0.05, 64),
    default=0.5,
    show_default=True,
    metavar="X",
    help="Microns per pixel of the tiles.",
)
@_models.slide_mpp_option
@_models.top_k_option
@click.option(
    "--epochs", type=click.IntRange(1), metavar="N", help="The most epochs.  [default: 20; from scratch, 60]"
)
@_models.device_option
@seed_option
def command(slides: tuple[Path, ...], diagnoses: Path, out: Path, **options: Any) -> None:
    """Train an encoder that also finds the tumour.

    It learns from slide-level diagnoses. Give the result to `histo embed --encoder`. An interrupted run
    resumes.
    """
    from histo.tiles.extractor import summarise, train_extractor

    result = train_extractor(slides, diagnoses, out=out, **options)
    click.echo(f"{summarise(result)} See {out / 'report.html'}")
    failed = result.slides[result.slides["role"] == "failed"]
    _models.exit_if_failed(dict(zip(failed["slide_id"], failed["problem"], strict=True)), out)
