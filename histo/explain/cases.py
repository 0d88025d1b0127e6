"""Whose each slide is, and its label where one is known."""

from collections.abc import Sequence

import pandas as pd

from histo.training.cases import KEYS, cases_of_slides, slides_meeting
from histo.training.labelled import NOT_INCLUDED, label_slides
from histo.training.model import Model
from labels.core.files import Sources, as_list
from labels.core.progress import note
from labels.core.samples import SampleSheet
from labels.core.tables import open_table


def group_slides(
    model: Model,
    slide_ids: Sequence[str],
    sheet: SampleSheet,
    labels: Sources,
    include: str | Sequence[str] | None = None,
) -> pd.DataFrame:
    """A row for each tumour: patient_id, sample_id, site, label and `slides`.

    The training slides keep the tumours and labels that they were trained with, so that each bag
    is the one behind predictions.tsv. `labels`, where they match, come before those.
    """
    trained = _trained(model, slide_ids, sheet)
    sources = [trained, cases_of_slides(slide_ids, sheet).explode("slides")]
    if as_list(labels):
        labelled = label_slides(labels, slide_ids, samples=sheet)
        for line in labelled.notes:
            note(line)
        sources.insert(0, labelled.cases.explode("slides"))
    slides = pd.concat(sources)[[*KEYS, "site", "label", "slides"]].fillna("").drop_duplicates("slides")
    unmatched = _read(model, "unmatched.tsv", ["id", "reason"])
    unused = unmatched["id"][unmatched["reason"] == NOT_INCLUDED]
    slides = slides[~(slides["slides"].isin(unused) & slides["patient_id"].isin(trained["patient_id"]))]
    slides = slides.reset_index(drop=True)
    slides = slides[slides_meeting(slides, sheet, include)]
    return slides.groupby(KEYS, as_index=False).agg(
        site=("site", "first"), label=("label", "first"), slides=("slides", tuple)
    )


def _trained(model: Model, slide_ids: Sequence[str], sheet: SampleSheet) -> pd.DataFrame:
    slides = _read(model, "slides.tsv", ["slide_id", *KEYS, "site"]).rename(columns={"slide_id": "slides"})
    # Another cohort may reuse a slide's name; its sample sheet then gives the slide to someone else.
    owners = slides["slides"].map(dict(zip(sheet.rows["slide_id"], sheet.rows["patient_id"], strict=True)))
    same = slides[slides["slides"].isin(slide_ids) & (owners.isna() | (owners == slides["patient_id"]))]
    return same.merge(_read(model, "predictions.tsv", [*KEYS, "label"]), "left", KEYS)


def target_range(model: Model) -> list[float]:
    """The least, the median and the greatest prediction of a continuous target in the training cohort."""
    table = open_table(model.folder / "predictions.tsv", ["prediction"], what="model's predictions")
    return table.numbers(table.read({"value": "prediction"})["value"]).quantile([0, 0.5, 1]).tolist()


def _read(model: Model, name: str, columns: list[str]) -> pd.DataFrame:
    return open_table(model.folder / name, columns, what="model's table").read({c: c for c in columns})
