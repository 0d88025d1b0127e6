"""`histo explain`: what a trained model looked at, slide by slide and across the cohort."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from histo.explain.cases import group_slides
from histo.explain.drawing import Artist
from histo.explain.regions import LatentMap, map_tiles
from histo.explain.report import write_report
from histo.explain.results import TABLE, SlideRow
from histo.explain.work import explain_cases
from histo.hardware import find_devices
from histo.slides.finding import find_slides
from histo.tiles.selection import restore_selection
from histo.training.model import MODEL_FILE, load_model
from histo.training.sources import find_slide_ids, open_source
from labels.core.errors import UsageError, listing
from labels.core.files import PathLike, Sources, as_list
from labels.core.outputs import OutputFolder
from labels.core.progress import note, warn
from labels.core.samples import read_samples

ONLY_SLIDES = "This model reads pixels with an encoder of its own.\nGive it --slides, and no --features."


@dataclass(frozen=True)
class Explanation:
    """The result of `explain_model`."""

    #: A row for each slide, as in explanations.tsv.
    slides: pd.DataFrame
    #: None if it was turned off, or there were too few tiles.
    latent_map: LatentMap | None
    #: The cause for each slide that could not be used in full.
    failures: dict[str, str]


def explain_model(
    model: PathLike,
    *,
    out: PathLike,
    features: Sources = None,
    slides: Sources = None,
    samples: Sources = None,
    include: str | Sequence[str] | None = None,
    labels: Sources = None,
    tile_scores: Sources = None,
    tile_size: int | None = None,
    slide_mpp: float | None = None,
    latent_map: bool = True,
    seed: int = 0,
    device: str = "auto",
    simulated: bool = False,
) -> Explanation:
    """Write heatmaps, top tiles and GeoJSON for each slide, a latent map and a report.

    A training patient is explained by the fold that held them out, and anyone else by the mean of
    all folds. What needs coordinates or `slides` is left out without them, with a warning that
    says what to give. A bad file raises nothing: it is listed in the result's `failures`.
    """
    loaded = load_model(model, find_devices(device)[0])
    pixels, sheet = loaded.info.pixels, read_samples(samples)
    if bool(pixels) == bool(as_list(features)) or not (as_list(features) or as_list(slides)):
        raise UsageError(ONLY_SLIDES if pixels else "Give --features: those of the slides to explain.")
    selection = restore_selection(loaded.info.selection, tile_scores)
    slide_ids = find_slide_ids(features, slides if pixels else None)
    cases = group_slides(loaded, slide_ids, sheet, labels, include)
    artist = Artist(_matching_slides(slides, slide_ids), tile_size, slide_mpp)
    settings: dict[str, object] = {
        "features": as_list(features),
        "slides": as_list(slides),
        "tile_size": tile_size,
    }
    settings |= {"slide_mpp": slide_mpp, "latent_map": latent_map, "seed": seed, "include": as_list(include)}
    inputs = {"model": loaded.folder / MODEL_FILE, "samples": samples, "labels": labels}
    inputs["tile_scores"] = tile_scores
    with OutputFolder(out, "histo explain", settings=settings, inputs=inputs) as folder:
        intake = open_source(features, slides, cases, folder, pixels or {}, slide_mpp)
        intake.selection, intake.space = selection, loaded.info.space
        intake.sample_size = loaded.info.sample_size
        cases["seen"] = cases["patient_id"].isin(intake.patients_seen(cases, sheet))
        explained = explain_cases(folder, loaded, intake, cases, artist)
        rows = [slide.row for slide in explained]
        table = pd.DataFrame(map(vars, rows))
        warnings = _warnings(rows)
        for line in warnings:
            warn(line)
        mapped = map_tiles(folder, loaded, explained, table, seed) if latent_map else None
        folder.table(TABLE, table)
        write_report(folder, loaded.info, rows, mapped, warnings, simulated)
        failures = {row.slide_id: row.problem for row in rows if row.problem}
        folder.summary["failed_slides"] = sorted(failures)
    return Explanation(table, mapped, failures)


def _matching_slides(slides: Sources, slide_ids: Iterable[str]) -> dict[str, Path]:
    found, wanted = find_slides(as_list(slides)), set(slide_ids)
    if found and wanted.isdisjoint(found):
        raise UsageError(
            f"No slide has the id of any features. The slides are {listing(found, 3)}; the features are "
            f"of {listing(sorted(wanted), 3)}.\nName each feature file as its slide is named."
        )
    if unused := [name for name in found if name not in wanted]:
        note(
            f"{len(unused):,} of {len(found):,} slides have no features, and are left out: {listing(unused)}."
        )
    return found


def _warnings(rows: list[SlideRow]) -> list[str]:
    lacking: dict[str, list[str]] = {}
    for row in rows:
        learnt = "The model or its tile filter learnt from the patient, so the heatmap may flatter it."
        for cause in filter(None, [row.problem, row.missing, learnt if row.out_of_fold == "no" else ""]):
            lacking.setdefault(cause, []).append(row.slide_id)
    return [
        f"{len(names):,} of {len(rows):,} slides ({listing(names, 3)}): {cause}"
        for cause, names in lacking.items()
    ]
