"""slides.tsv, the cohort's QC page and run.json, made from the records of every shard."""

from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import pandas as pd

from histo.embedding.folder import FeatureFolder, SlideRecord, count_tiles
from histo.embedding.qc import LEGEND, PREVIEW_PX, preview
from histo.embedding.settings import EmbedSettings
from labels.core.errors import listing
from labels.core.files import write_json
from labels.core.outputs import RUN_FILE, run_record, write_tsv
from labels.core.progress import note, warn
from labels.core.report import Report

COUNTS = ["tiles", "pen_tiles", "blurred_tiles"]
MAX_PICTURES = 2000


def as_table(records: Iterable[SlideRecord]) -> pd.DataFrame:
    """The rows of slides.tsv, in order of id."""
    columns = [field.name for field in fields(SlideRecord)]
    rows = [vars(record) for record in sorted(records, key=lambda record: record.slide_id)]
    return pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(COUNTS, "Int64"))


def summarise(
    folder: FeatureFolder,
    slides: Mapping[str, Path],
    settings: EmbedSettings,
    given: Mapping[str, Any] | None,
) -> None:
    """Describe the whole folder. run.json is written only once none of `slides` is pending.

    `given` holds the further options that it records, and is None after a run that was cut short.
    """
    with folder.summary_lock():
        folder.mark_unfinished()
        # A failed slide that the user has since deleted is no longer a failure of the cohort.
        records = {
            slide_id: record
            for slide_id, record in folder.records().items()
            if record.status != "failed" or slide_id in slides or Path(record.path).exists()
        }
        for slide_id, path in slides.items():
            if slide_id not in records or records[slide_id].settings != settings.key():
                records[slide_id] = SlideRecord(slide_id, "pending", str(path))
        table = as_table(records.values())
        done = table[table["status"] == "done"]
        if others := int((done["settings"] != settings.key()).sum()):
            warn(f"{folder.root} also holds {others:,} slides that were embedded with other settings.")
        if gone := [
            r.slide_id for r in done.itertuples() if r.slide_id not in slides and not Path(r.path).exists()
        ]:
            note(f"{folder.root} keeps features of {len(gone):,} slides that are gone: {listing(gone)}.")
        with folder.staged(folder.root / "slides.tsv") as partial:
            write_tsv(partial, table)
        with folder.staged(folder.root / "report.html") as partial:
            _page(folder, table, settings).save(partial)
        if given is not None and not (table["status"] == "pending").any():
            run = run_record("histo embed", {**settings.options(), **given}, {})
            run["inputs"] = {"slides": done[["path", "fingerprint"]].to_dict("records")}
            run["summary"] = table["status"].value_counts().to_dict()
            write_json(folder.root / RUN_FILE, run)


def _page(folder: FeatureFolder, table: pd.DataFrame, settings: EmbedSettings) -> Report:
    failed, done = table[table["status"] == "failed"], table[table["status"] == "done"]
    tiles = int(done["tiles"].sum())
    report = Report(
        "Slide quality", f"{len(done):,} of {len(table):,} slides are embedded, as {count_tiles(tiles)}."
    )
    if pending := len(table) - len(done) - len(failed):
        report.warning(f"{pending:,} slides wait for another shard.")
    if len(failed):
        report.heading("Failed slides")
        report.table(failed[["slide_id", "problem", "fix"]])
    report.heading("Tissue")
    report.text(f"{LEGEND} Failed slides come first, then those that lost most. Larger pictures are in qc/.")
    _add_pictures(report, folder, table)
    report.heading("Slides")
    report.table(table[["slide_id", "status", *COUNTS, "slide_mpp", "mpp_from", "encoder", "precision"]])
    report.heading("Settings")
    report.facts({name: value for name, value in settings.identity().items() if name != "method"})
    return report


def _add_pictures(report: Report, folder: FeatureFolder, table: pd.DataFrame) -> None:
    shown = table[table["qc"].notna()].fillna({"tiles": 0})
    kept_share = shown["tiles"] / shown[COUNTS].sum(axis=1).clip(lower=1)
    if len(shown) > MAX_PICTURES:
        report.warning(f"Only the first {MAX_PICTURES:,} of {len(shown):,} pictures are on this page.")
    for row in shown.loc[kept_share.sort_values(kind="stable").index[:MAX_PICTURES]].to_dict("records"):
        outcome = count_tiles(row["tiles"]) if row["status"] == "done" else "failed"
        if picture := preview(folder.root / row["qc"]):
            report.image(picture, "image/jpeg", f"{row['slide_id']}: {outcome}", PREVIEW_PX)
