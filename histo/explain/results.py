"""explanations.tsv: a row for each slide, with its tumour's result and the files made for it."""

import math
from dataclasses import dataclass, fields
from pathlib import Path

from histo.explain.scores import Scale
from labels.core.errors import InputError
from labels.core.files import read_json, safe_name
from labels.core.outputs import RUN_FILE, check_format
from labels.core.tables import open_table

TABLE = "explanations.tsv"
#: The column that names each of a slide's files, and how the file's name ends.
FILES = {
    "heatmap": "prediction.jpg",
    "top_tiles": "top_tiles.jpg",
    "overview": "overview.jpg",
    "attention_map": "attention.jpg",
    "attended_tiles": "attended_tiles.jpg",
    "geojson": "geojson",
    "tile_scores": "tiles.tsv",
}


def slide_file_name(slide_id: str, column: str) -> str:
    """The path of one of a slide's files, relative to the output folder."""
    return f"slides/{safe_name(slide_id)}.{FILES[column]}"


@dataclass
class SlideRow:
    """A row of explanations.tsv. The cell of a file that could not be made is empty."""

    patient_id: str
    sample_id: str
    slide_id: str
    site: str = ""
    label: str = ""
    probability: float = math.nan
    #: The value of a continuous target.
    prediction: float = math.nan
    call: str = ""
    outcome: str = ""
    fold: str = ""
    out_of_fold: str = ""
    tiles: float = math.nan
    heatmap: str = ""
    top_tiles: str = ""
    overview: str = ""
    attention_map: str = ""
    attended_tiles: str = ""
    geojson: str = ""
    tile_scores: str = ""
    scale_low: float = math.nan
    scale_middle: float = math.nan
    scale_high: float = math.nan
    slide_file: str = ""
    slide_mpp: float = math.nan
    slide_width: float = math.nan
    slide_height: float = math.nan
    #: What the user could add to get more of the files.
    missing: str = ""
    #: Why the slide or its features could not be used.
    problem: str = ""

    @property
    def scale(self) -> Scale:
        return Scale(
            self.scale_low, self.scale_middle, self.scale_high, "threshold" if self.call else "median"
        )

    @property
    def summary(self) -> str:
        if self.call:
            return f"{self.outcome or self.call}, probability {self.probability:.2f}"
        return "no call" if math.isnan(self.prediction) else f"prediction {self.prediction:.3g}"

    @property
    def facts(self) -> str:
        """The tumour's result, and which part of the model it comes from."""
        result = f"called {self.call} at {self.probability:.2f}" if self.call else self.summary
        result += f" ({self.outcome})" if self.outcome else ""
        label = f"labelled {self.label}, " if self.label else ""
        by = "the mean of all folds" if self.fold == "ensemble" else f"fold {self.fold}"
        seen = "never learnt from" if self.out_of_fold == "yes" else "DID learn from"
        source = f" By {by}, which {seen} this patient." if self.tile_scores else ""
        return f"Patient {self.patient_id}: {label}{result}.{source}"


def read_explanations(folder: Path) -> list[SlideRow]:
    if not ((folder / TABLE).is_file() and (folder / RUN_FILE).is_file()):
        raise InputError(
            folder,
            problem=f"these are not finished explanations: {TABLE} or {RUN_FILE} is missing",
            fix="Give the --out folder of `histo explain`.",
        )
    check_format(folder / RUN_FILE, read_json(folder / RUN_FILE).get("format_version"))
    names = [field.name for field in fields(SlideRow)]
    table = open_table(folder / TABLE, names, what="table of explanations")
    rows = table.read({name: name for name in names})
    for field in fields(SlideRow):
        if field.type is float:
            rows[field.name] = table.numbers(rows[field.name])
    return [SlideRow(*row) for row in rows.itertuples(index=False)]
