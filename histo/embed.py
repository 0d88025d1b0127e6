"""From slides to tile features: `histo embed`."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from histo.embedding.folder import FeatureFolder, SlideRecord
from histo.embedding.settings import EmbedSettings, resolve_settings
from histo.embedding.summary import as_table, summarise
from histo.embedding.worker import Share, embed_share
from histo.encoders.encoder import Precision, device_for
from histo.hardware import cpu_count, find_devices
from histo.jobs import Slurm, run_jobs
from histo.slides.finding import find_region_files, find_slides
from histo.slides.grid import grid_shape, tile_size_level0
from histo.slides.reader import Slide, check_slide_mpp
from histo.slides.stains import StainMethod
from histo.slides.tissue import TissueRule
from labels.core.errors import InputError, UsageError
from labels.core.files import PathLike, as_list
from labels.core.outputs import locked
from labels.core.progress import note


def embed_slides(
    slides: PathLike | Sequence[PathLike],
    *,
    out: PathLike,
    encoder: PathLike = "resnet34",
    weights: PathLike | None = None,
    mpp: float | None = None,
    tile_px: int | None = None,
    slide_mpp: float | None = None,
    tissue: TissueRule = "stain",
    normalise: StainMethod = "none",
    regions: PathLike | Sequence[PathLike] | None = None,
    precision: Precision = "auto",
    device: str = "auto",
    threads: int | None = None,
    shard: str | None = None,
    slurm: Slurm | None = None,
    jobs: int = 8,
) -> pd.DataFrame:
    """Write one feature file for each slide, with slides.tsv and QC pictures, and return the slides' rows.

    A slide that cannot be embedded raises nothing: its `status` is `failed`, with a `problem` and a `fix`.
    Slides already embedded with the same settings are skipped. `mpp` and `tile_px` are 0.5 and 224, or
    those that a trained extractor learnt at. `shard` is "I/N"; `slurm` submits `jobs` shards and waits.
    """
    settings = resolve_settings(encoder, weights, mpp, tile_px, tissue, normalise, precision)
    folder = FeatureFolder(Path(out).absolute())
    cohort = _gather(slides, folder.root, settings, slide_mpp, regions)
    index, count = parse_shard(shard)
    if jobs < 1 or (threads is not None and threads < 1):
        raise UsageError("--threads and --jobs must be at least 1.")
    share = replace(cohort, slides=_deal(cohort.slides, count)[index], threads=threads)
    device = device_for(precision, device)
    with locked(folder.root, "run" if count == 1 else f"shard-{index}-of-{count}"):
        folder.claim()
        try:
            records = _run(share, device, slurm, jobs)
        except InputError:
            if slurm:  # slides.tsv then shows which slides a lost job left pending
                summarise(folder, cohort.slides, settings, None)
            raise
        summarise(folder, cohort.slides, settings, {"slide_mpp": slide_mpp, "regions": as_list(regions)})
    if slide_mpp and (own := sum(record.mpp_from == "file" for record in records)):
        note(f"--slide-mpp was not used for the {own:,} slides whose files state their own resolution.")
    return as_table(records)


def check_slides(
    slides: PathLike | Sequence[PathLike],
    *,
    slide_mpp: float | None = None,
    regions: PathLike | Sequence[PathLike] | None = None,
    device: str = "auto",
    shard: str | None = None,
    **options: Any,
) -> tuple[dict[str, Path], dict[str, str]]:
    """The slides that `embed_slides` would find, and why each that is sure to fail would.

    It takes the same options, checks them, and reads each slide's header but none of its pixels.
    """
    where_to_run = ("threads", "slurm", "jobs")
    settings = resolve_settings(
        **{name: value for name, value in options.items() if name not in where_to_run}
    )
    settings.source.require_known()
    parse_shard(shard)
    if not options.get("slurm"):
        find_devices(device)
    cohort = _gather(slides, Path(), settings, slide_mpp, regions)
    causes = {}
    for slide_id, path in cohort.slides.items():
        try:
            with Slide(path, slide_mpp) as slide:
                grid_shape(slide, tile_size_level0(slide, settings.mpp, settings.tile_px))
            cohort.region_file(slide_id)
        except InputError as error:
            causes[slide_id] = f"{error.problem}. {error.fix}"
    return cohort.slides, causes


def _gather(
    slides: PathLike | Sequence[PathLike],
    out: Path,
    settings: EmbedSettings,
    slide_mpp: float | None,
    regions: PathLike | Sequence[PathLike] | None,
) -> Share:
    check_slide_mpp(slide_mpp)
    found = find_slides(slides)
    if not found:
        raise UsageError("No slides were given.")
    outlines = find_region_files(regions, found) if as_list(regions) else None
    return Share(found, out, settings, None if slide_mpp is None else float(slide_mpp), outlines)


def parse_shard(shard: str | None) -> tuple[int, int]:
    """The position from 0 and the count. 0/N means N/N, so that arrays may count from 0 or from 1."""
    parts = re.fullmatch(r"(\d{1,6})/(\d{1,6})", "1/1" if shard is None else shard.strip())
    if not parts or int(parts[1]) > int(parts[2]) or int(parts[2]) == 0:
        raise UsageError(f"--shard is {shard}, but must be I/N with I from 1 to N, such as 2/8.")
    return (int(parts[1]) - 1) % int(parts[2]), int(parts[2])


def _deal(slides: dict[str, Path], hands: int) -> list[dict[str, Path]]:
    items = list(slides.items())
    return [dict(items[start::hands]) for start in range(hands)]


def _run(share: Share, device: str, slurm: Slurm | None, jobs: int) -> list[SlideRecord]:
    count = max(1, min(jobs if slurm else len(find_devices(device)), len(share.slides)))
    threads = share.threads or (slurm.cpus if slurm else max(1, cpu_count() // count))
    shares = [replace(share, slides=hand, threads=threads) for hand in _deal(share.slides, count)]
    if slurm:
        share.settings.source.download()
    results = run_jobs(embed_share, shares, device=device, slurm=slurm, logs=share.out / "slurm")
    return [record for records in results for record in records]
