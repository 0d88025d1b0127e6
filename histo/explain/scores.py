"""A slide's per-tile scores, where they lie, and the colours that stand for them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib import colormaps

from labels.core.outputs import write_tsv
from labels.core.tables import open_table

ATTENTION_RANGE = 8
"""Attention is coloured from this many times less than an even share to this many times more."""


@dataclass(frozen=True)
class TileScores:
    """The tiles of one slide, from the highest prediction down."""

    rows: np.ndarray
    """Each tile's row in the feature file."""
    prediction: np.ndarray
    """Each tile scored alone: a probability, or a continuous target's value."""
    attention: np.ndarray | None
    """Each tile's weight in its tumour's bag, as a multiple of an even share."""
    coords: np.ndarray | None
    """Level-0 x and y of each tile's top left corner."""
    side: int | None
    """A tile's side in level-0 pixels."""

    @property
    def squares(self) -> tuple[np.ndarray, int] | None:
        """Corners and side, when both are known."""
        return None if self.coords is None or self.side is None else (self.coords, self.side)

    def save(self, path: Path) -> None:
        x, y = (None, None) if self.coords is None else self.coords.T
        attention = None if self.attention is None else self.attention.astype(float).round(4)
        columns = {"tile": self.rows, "x": x, "y": y, "size": self.side}
        scores = {"prediction": self.prediction.astype(float).round(5), "attention": attention}
        write_tsv(path, pd.DataFrame(columns | scores))


def read_scores(path: Path) -> TileScores:
    """Read what `TileScores.save` wrote."""
    names = ["tile", "x", "y", "size", "prediction", "attention"]
    table = open_table(path, names, what="table of tile scores")
    text = table.read()
    values = {name: table.numbers(text[name]).to_numpy() for name in names}
    known = {name for name in names if len(text) and not np.isnan(values[name]).any()}
    return TileScores(
        rows=values["tile"].astype(int),
        prediction=values["prediction"],
        attention=values["attention"] if "attention" in known else None,
        coords=np.column_stack([values["x"], values["y"]]).astype(int) if {"x", "y"} <= known else None,
        side=int(values["size"][0]) if "size" in known else None,
    )


@dataclass(frozen=True)
class Layer:
    """One score for every tile, on a colour scale that is the same for every slide."""

    name: str
    title: str
    values: np.ndarray
    colormap: str
    position: Callable[[np.ndarray], np.ndarray]
    """Where on the colour scale, from 0 to 1, values lie."""
    labels: dict[float, str]

    def colours(self) -> np.ndarray:
        """RGB for each tile."""
        return self._rgb(self.position(self.values))

    def ramp(self, steps: int) -> np.ndarray:
        """RGB along the whole scale."""
        return self._rgb(np.linspace(0, 1, steps))

    def ticks(self) -> list[tuple[float, str]]:
        positions = self.position(np.array(list(self.labels))).tolist()
        return list(zip(positions, self.labels.values(), strict=True))

    def _rgb(self, positions: np.ndarray) -> np.ndarray:
        return colormaps[self.colormap](positions, bytes=True)[:, :3]


@dataclass(frozen=True)
class Scale:
    """The ends of the colour scale of predictions, and the value between blue and red."""

    low: float
    middle: float
    high: float
    middle_is: str
    """`threshold` for probabilities; `median` for a continuous target, which has no calls."""


def prediction_layer(prediction: np.ndarray, scale: Scale) -> Layer:
    """Red for a tile that alone would be called positive, blue for one called negative."""
    low, middle, high = scale.low, scale.middle, scale.high
    return Layer(
        "prediction",
        "Prediction for each tile alone",
        prediction,
        "coolwarm",
        lambda values: np.interp(values, [low, middle, high], [0, 0.5, 1]),
        {low: f"{low:.3g}", high: f"{high:.3g}", middle: f"{middle:.2g} ({scale.middle_is})"},
    )


def attention_layer(attention: np.ndarray) -> Layer:
    """The scale is fixed, not stretched to each slide: even attention must look even."""
    least, most = 1 / ATTENTION_RANGE, ATTENTION_RANGE
    return Layer(
        "attention",
        "Attention, against an even share",
        attention,
        "YlGn",
        lambda values: 0.5 + np.log(np.clip(values, least, most)) / (2 * np.log(most)),
        {least: f"1/{most}", 1: "1", most: str(most)},
    )


def layers(scores: TileScores, scale: Scale) -> list[Layer]:
    """The heatmaps that these scores allow."""
    attention = [] if scores.attention is None else [attention_layer(scores.attention)]
    return [prediction_layer(scores.prediction, scale), *attention]
