"""The report of `histo explain`."""

import statistics
from typing import Any

import pandas as pd
from markupsafe import Markup

from histo.explain import latent
from histo.explain.figures import draw_latent_map
from histo.explain.regions import LatentMap
from histo.explain.results import FILES, SlideRow
from histo.explain.scores import ATTENTION_RANGE, Scale
from histo.training.model import ModelInfo
from labels.core.outputs import OutputFolder
from labels.core.report import Report, data_uri, json_script, templates

#: Pictures are embedded up to this many bytes, so that the report can still be mailed.
PICTURE_BUDGET = 12_000_000
MOST_WARNINGS = 10
CAPTIONS = {
    "overview": "H&E, with the top tiles numbered",
    "heatmap": "Prediction for each tile alone",
    "attention_map": "Attention",
    "top_tiles": "Tiles with the highest prediction",
    "attended_tiles": "Tiles with the most attention, as a multiple of an even share",
}
DISCORDANT = ("FP", "FN")


def write_report(
    folder: OutputFolder,
    model: ModelInfo,
    rows: list[SlideRow],
    mapped: LatentMap | None,
    warnings: list[str],
    simulated: bool,
) -> None:
    title = f"What the {model.biomarker or model.target or 'trained'} model looked at"
    report = Report(title, _lead(rows, mapped), simulated=simulated)
    for line in warnings[:MOST_WARNINGS]:
        report.warning(line)
    if len(warnings) > MOST_WARNINGS:
        report.warning(
            f"The `problem` column of explanations.tsv has {len(warnings) - MOST_WARNINGS:,} more."
        )
    _slides(report, folder, rows)
    if folder.settings["latent_map"]:
        _latent_map(report, folder, rows, mapped)
    _methods(report, model, folder.settings)
    report.save(folder.path("report.html"))


def _lead(rows: list[SlideRow], mapped: LatentMap | None) -> str:
    scored, drawn = (sum(bool(getattr(row, column)) for row in rows) for column in ("tile_scores", "heatmap"))
    lead = (
        f"The tiles of {scored:,} of {len(rows):,} slides were scored, and {drawn:,} slides have a heatmap."
    )
    if discordant := sum(row.outcome in DISCORDANT for row in rows):
        lead += f" For {discordant:,}, listed first, the call differs from the label."
    return lead + (f" Dense regions among the top tiles: {len(mapped.regions)}." if mapped else "")


def _slides(report: Report, folder: OutputFolder, rows: list[SlideRow]) -> None:
    rows = sorted(rows, key=lambda row: (row.outcome not in DISCORDANT, -row.probability if row.call else 0))
    columns = ["slide_id", "patient_id", "site", "label", "call", "outcome", "probability", "prediction"]
    table = pd.DataFrame(map(vars, rows))[[*columns, "fold", "tiles"]].replace("", None)
    report.heading("Slides")
    report.text(
        "Click a row for its pictures. For full resolution, give this folder to histo view --explanations."
    )
    report.table(table.dropna(axis=1, how="all"), name="slides")
    data = json_script("slide-details", _details(folder, rows))
    report.html(Markup(templates("histo.explain").get_template("slide.html").render(data=data)))


def _details(folder: OutputFolder, rows: list[SlideRow]) -> list[dict[str, Any]]:
    details, spent = [], 0
    for row in rows:
        files = {column: name for column in FILES if (name := getattr(row, column))}
        pictures = {column: files[column] for column in CAPTIONS if column in files}
        embedded = []
        for column, name in pictures.items() if spent < PICTURE_BUDGET else ():
            content = folder.path(name).read_bytes()
            embedded.append([column, CAPTIONS[column], data_uri(content, "image/jpeg")])
            spent += len(content)
        left_out = "To keep this report small, the pictures are only in the files below."
        notes = filter(None, [row.problem, left_out if pictures and not embedded else ""])
        details.append(
            {"title": row.slide_id, "facts": " ".join([row.facts, *notes])}
            | {"pictures": embedded, "files": list(files.values())}
        )
    return details


def _latent_map(report: Report, folder: OutputFolder, rows: list[SlideRow], mapped: LatentMap | None) -> None:
    report.heading("Latent map")
    if mapped is None:
        report.text(f"A map needs at least {latent.FEWEST_TILES} different tiles.")
        return
    scales = [row.scale for row in rows if row.tile_scores]
    middle = statistics.median(scale.middle for scale in scales)
    report.figure(
        draw_latent_map(mapped.tiles, Scale(scales[0].low, middle, scales[0].high, scales[0].middle_is)),
        f"t-SNE of {len(mapped.tiles):,} top tiles from {mapped.tiles['slide_id'].nunique():,} of "
        f"{len(scales):,} slides. Neighbours look alike to the model; long distances and areas mean little.",
        save_as=folder.path("latent_map.svg"),
    )
    report.subheading("Dense regions")
    report.text(
        "TP, FP, TN and FN count tiles by their tumour's outcome. A region that one patient or one site "
        "fills may show staining or scanning, not a kind of tissue."
    )
    shown = mapped.regions.drop(columns="gallery").replace("", None).dropna(axis=1, how="all")
    report.table(shown.rename(columns=lambda name: name.replace("_", " ")))
    for region in mapped.regions[mapped.regions["gallery"] != ""].to_dict("records"):
        caption = (
            f"Region {region['region']}: {region['tiles']:,} tiles of {region['patients']:,} patients, "
            f"mean prediction {region['mean_prediction']:.2f}"
        )
        report.image(folder.path(region["gallery"]).read_bytes(), "image/jpeg", caption, 530)


def _methods(report: Report, model: ModelInfo, settings: dict[str, Any]) -> None:
    report.heading("Methods")
    source = f" ({model.space.describe()})" if model.space else ""
    report.text(
        f"The model has the {model.architecture} architecture{source}. "
        "Each training patient was explained by the fold that held them out, and any other by the mean of "
        "all folds. A tile's prediction is its score as a bag of its own, passed through the calibration "
        "fitted to whole tumours: it ranks tiles, "
        "and is not the probability that the tile holds the alteration. Attention is a tile's weight in its "
        f"tumour's bag, coloured from 1/{ATTENTION_RANGE} to {ATTENTION_RANGE} times an even share; it says "
        "how much a tile counted, not in which direction."
    )
    if settings["latent_map"]:
        report.text(
            f"The latent map takes each slide's {latent.TILES_PER_SLIDE} tiles of highest prediction, up to "
            f"{latent.MOST_TILES:,} tiles. Their penultimate-layer vectors were reduced to at most "
            f"{latent.COMPONENTS} principal components, aligned across folds by orthogonal Procrustes, and "
            f"projected by t-SNE (seed {settings['seed']}). "
            f"Dense regions are the smallest well-separated discs that hold {latent.REGION_SHARE:.0%} of the "
            f"tiles (at least {latent.FEWEST_REGION_TILES})."
        )
