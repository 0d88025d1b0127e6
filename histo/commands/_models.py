"""The options that training, prediction and evaluation share."""

from collections.abc import Mapping
from pathlib import Path

import click

from labels.core.cli import EXISTING, files_option
from labels.core.errors import listing

features_option = files_option(
    "--features", "Features from histo embed, CLAM, TRIDENT or STAMP: .h5, .pt or .npy files, or one .npz."
)
slides_option = files_option("--slides", "Whole slides, which are embedded into --out first.")
weights_option = click.option(
    "--weights", type=EXISTING, metavar="PATH", help="With --slides: the encoder's weights."
)
slide_mpp_option = click.option(
    "--slide-mpp", type=float, metavar="X", help="Microns per pixel of slides whose files lack it."
)
tile_scores_option = files_option("--tile-scores", "Another tool's invasive score for each tile.")
top_k_option = click.option(
    "--top-k",
    type=click.IntRange(1, 1000),
    default=10,
    show_default=True,
    metavar="K",
    help="The tiles of each slide that top-K training learns from.",
)
device_option = click.option(
    "--device", default="auto", show_default=True, metavar="NAME", help="cpu, cuda or cuda:N."
)


def exit_if_failed(failures: Mapping[str, str], out: Path) -> None:
    if failures:
        raise click.ClickException(f"Left out: {listing(failures)}. {out / 'slides.tsv'} gives each cause.")
