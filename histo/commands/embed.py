from pathlib import Path
from typing import Any

import click

from histo.commands._cluster import slurm_options
from labels.core.cli import EXISTING, files_option, out_option


@click.command()
@click.argument("slides", nargs=-1, required=True, type=EXISTING)
@out_option
@click.option(
    "--encoder",
    default="resnet34",
    show_default=True,
    metavar="NAME",
    help="resnet34, resnet50, dinov2-small; for real studies uni, uni2-h, virchow2, h-optimus-0, "
    "prov-gigapath or phikon-v2; any timm name; or a trained extractor's folder.",
)
@click.option(
    "--weights", type=EXISTING, metavar="PATH", help="The encoder's weights, in place of a download."
)
@click.option("--mpp", type=float, metavar="X", help="Microns per pixel of the tiles.  [default: 0.5]")
@click.option("--tile-px", type=int, metavar="N", help="Side of a tile in pixels.  [default: 224]")
@click.option("--slide-mpp", type=float, metavar="X", help="Microns per pixel of slides whose files lack it.")
@click.option(
    "--tissue",
    type=click.Choice(["stain", "otsu", "all"]),
    default="stain",
    show_default=True,
    help="Keep H&E colour and drop pen and blur; apply Valieris et al.'s Otsu rule; or keep every tile.",
)
@click.option(
    "--normalise",
    type=click.Choice(["none", "macenko"]),
    default="none",
    show_default=True,
    help="Stain normalisation.",
)
@files_option("--regions", "QuPath GeoJSON, named after each slide: embed only what it outlines.")
@click.option(
    "--precision",
    type=click.Choice(["auto", "fp32", "bf16", "fp16", "int8"]),
    default="auto",
    show_default=True,
    help="auto is the fastest that matches fp32; int8 is faster on a CPU but changes the features.",
)
@click.option(
    "--device", default="auto", show_default=True, metavar="NAME", help="cpu, cuda (every GPU) or cuda:N."
)
@click.option("--threads", type=click.IntRange(1), metavar="N", help="Cores to use.  [default: all]")
@click.option(
    "--shard", metavar="I/N", help="Embed every Nth slide, starting with the Ith. Shards share --out."
)
@slurm_options
@click.option(
    "--jobs",
    type=click.IntRange(1),
    default=8,
    show_default=True,
    metavar="N",
    help="Jobs that --slurm submits.",
)
def command(slides: tuple[Path, ...], out: Path, **options: Any) -> None:
    """Turn slides into tile features.

    SLIDES are files or folders. A rerun skips slides that are already done.
    """
    from histo.embed import embed_slides
    from labels.core.errors import listing

    table = embed_slides(slides, out=out, **options)
    failed = table.loc[table["status"] == "failed", "slide_id"]
    click.echo(
        f"{len(table) - len(failed):,} of {len(table):,} slides embedded, {table['tiles'].sum():,} tiles. "
        f"See {out / 'report.html'}"
    )
    if len(failed):
        raise click.ClickException(f"Failed: {listing(failed)}. {out / 'slides.tsv'} gives each cause.")
