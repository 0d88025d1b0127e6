"""The picture of the latent map."""

from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke

from histo.explain.scores import Scale, prediction_layer
from labels.core.plots import GREEN, OUTCOME_COLOURS, PALE, PALETTE, PURPLE, figure

KINDS = OUTCOME_COLOURS | {"called positive": PURPLE, "called negative": GREEN, "no call": PALE}
REGION_COLOURS = [PALE, *PALETTE, "#8c564b"]


def draw_latent_map(tiles: pd.DataFrame, scale: Scale) -> Figure:
    """The same points three times: by the tile's prediction, its tumour's outcome, and its region."""
    # In a random order, no slide or class is always on top.
    tiles = tiles.sample(frac=1, random_state=0)
    with figure(10.2, 4.0, layout=None) as drawn:
        drawn.subplots_adjust(left=0.01, right=0.99, top=0.93, bottom=0.14, wspace=0.06)
        by_prediction, by_outcome, by_region = drawn.subplots(1, 3)
        _draw_predictions(by_prediction, tiles, scale)
        _draw_outcomes(by_outcome, tiles)
        _scatter(by_region, tiles, "Dense regions", [REGION_COLOURS[number] for number in tiles["region"]])
        middles = tiles[tiles["region"] > 0].groupby("region")[["tsne_1", "tsne_2"]].median()
        halo: Any = [withStroke(linewidth=3, foreground="white")]
        for number, x, y in middles.itertuples():
            by_region.text(x, y, number, size=13, weight="bold", ha="center", va="center", path_effects=halo)
    return drawn


def _draw_predictions(axes: Axes, tiles: pd.DataFrame, scale: Scale) -> None:
    layer = prediction_layer(tiles["prediction"].to_numpy(), scale)
    _scatter(axes, tiles, layer.title, layer.colours() / 255)
    bar = axes.inset_axes((0.15, -0.07, 0.7, 0.03))
    bar.imshow(layer.ramp(128)[None], extent=(0, 1, 0, 1), aspect="auto")
    positions, texts = zip(*layer.ticks(), strict=True)
    bar.set(xticks=positions, xticklabels=texts, yticks=[], frame_on=False)


def _draw_outcomes(axes: Axes, tiles: pd.DataFrame) -> None:
    calls = ("called " + tiles["call"]).where(tiles["call"] != "", "no call")
    kinds = tiles["outcome"].where(tiles["outcome"] != "", calls)
    _scatter(axes, tiles, "Result for the tile's tumour", kinds.map(KINDS).tolist())
    for kind in (kind for kind in KINDS if kind in set(kinds.unique())):
        axes.plot([], [], "o", color=KINDS[kind], label=kind)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, handletextpad=0, columnspacing=0.8)


def _scatter(axes: Axes, tiles: pd.DataFrame, title: str, colours: Any) -> None:
    size = min(24, max(2, 12_000 / len(tiles)))
    axes.scatter(tiles["tsne_1"], tiles["tsne_2"], size, colours, linewidths=0, rasterized=True)
    axes.set(title=title, xticks=[], yticks=[], frame_on=False)
