from pathlib import Path
from typing import Any

import click

from labels.core.cli import files_option, out_option, samples_option, seed_option


@click.command()
@files_option("--features", "Tile features with coordinates, as `histo embed` writes them.", required=True)
@files_option("--masks", "PNG or TIFF masks of whole slides, at any scale: SLIDE.png or SLIDE_mask.png.")
@files_option("--annotations", "QuPath GeoJSON, named after each slide.")
@out_option
@samples_option
@click.option("--mask-value", type=int, metavar="N", help="The value that marks tumour.  [default: white]")
@click.option(
    "--tumour-class",
    multiple=True,
    metavar="NAME",
    help="The annotations' class for invasive tumour. Repeats.  [default: Tumor, Tumour, Invasive]",
)
@click.option(
    "--outside",
    type=click.Choice(["auto", "other", "unknown"]),
    default="auto",
    show_default=True,
    help="What unannotated tissue is. auto: unknown in a slide that has other classes too, else not tumour.",
)
@files_option("--slides", "The slide files, for other tools' features, which lack the slide's size.")
@click.option(
    "--tile-size",
    type=click.IntRange(1),
    metavar="N",
    help="A tile's side in level-0 pixels, for CLAM's features.",
)
@seed_option
def command(features: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Fit a tumour filter from a few outlined slides.

    Give the result to `histo train --tile-filter`.
    """
    from histo.tiles.filter import summarise, train_tile_filter

    click.echo(f"{summarise(train_tile_filter(features, out=out, **options))} See {out / 'report.html'}")
