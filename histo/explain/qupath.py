"""Tile scores as GeoJSON that QuPath imports."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from histo.explain.scores import TileScores

CLASSES = {
    True: {"name": "High prediction", "color": [180, 4, 38]},
    False: {"name": "Low prediction", "color": [59, 76, 192]},
}


def write_geojson(path: Path, scores: TileScores, threshold: float, bounds: tuple[int, int]) -> None:
    """Write one QuPath tile object for each tile.

    QuPath crops a slide to its scanned area, whose corner is `bounds`, and counts from there.
    """
    collection = {"type": "FeatureCollection", "features": list(_features(scores, threshold, bounds))}
    path.write_text(json.dumps(collection, separators=(",", ":"), check_circular=False))


def _features(scores: TileScores, threshold: float, bounds: tuple[int, int]) -> Iterator[dict[str, Any]]:
    assert scores.squares
    coords, side = scores.squares
    columns = {"Prediction": scores.prediction, "Rank": np.arange(len(coords)) + 1}
    if scores.attention is not None:
        columns["Attention"] = scores.attention
    measurements = np.column_stack(list(columns.values())).round(4).tolist()
    positive = (scores.prediction >= threshold).tolist()
    for (x, y), values, call in zip((coords - bounds).tolist(), measurements, positive, strict=True):
        ring = [[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]
        yield {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [ring]},
            "properties": {
                "objectType": "tile",
                "classification": CLASSES[call],
                "measurements": dict(zip(columns, values, strict=True)),
            },
        }
