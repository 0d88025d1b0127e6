from pathlib import Path
from typing import Any

import click

from histo.commands import _models
from labels.core.cli import EXISTING, file_option


@click.command()
@click.argument("slides", nargs=-1, type=EXISTING)
@file_option("--explanations", "The --out folder of histo explain, for heatmaps.")
@_models.slide_mpp_option
@click.option(
    "--port", type=click.IntRange(0, 65_535), default=0, metavar="N", help="Port.  [default: any free one]"
)
@click.option("--browser/--no-browser", default=True, help="Open the viewer in a browser.  [default: on]")
def command(slides: tuple[Path, ...], **options: Any) -> None:
    """View slides at full resolution, with heatmaps.

    SLIDES are files or folders; by default, those that --explanations were drawn from. The viewer
    is served to this machine alone.
    """
    from histo.explain.viewer import view_slides

    view_slides(slides, **options)
