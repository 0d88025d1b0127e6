"""Tile scores as GeoJSON that QuPath imports."""

import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from histo.explain.scores import TileScores

HIGH = {"name": "High prediction", "color": [180, 4, 38]}
LOW = {"name": "Low prediction", "color": [59, 76, 192]}


def write_geojson(path: Path, scores: TileScores, threshold: float, bounds: tuple[int, int]) -> None:
    """Write one QuPath tile object for each tile.

    QuPath crops a slide to its scanned area, whose corner is `bounds`, and counts from there.
    """
    assert scores.squares
    coords, side = scores.squares
    measured = {"Rank": np.arange(len(coords)) + 1, "Prediction": scores.prediction}
    if scores.attention is not None:
        measured["Attention"] = scores.attention
    high, low = (_pattern(classification, list(measured)) for classification in (HIGH, LOW))
    rings = (coords - bounds)[:, None] + side * np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    numbers = zip(
        *(column.tolist() for column in (*rings.reshape(-1, 10).T, *measured.values())), strict=True
    )
    calls = (scores.prediction >= threshold).tolist()
    features = [(high if call else low) % row for call, row in zip(calls, numbers, strict=True)]
    path.write_text('{"type":"FeatureCollection","features":[' + ",\n".join(features) + "]}\n")


def _pattern(classification: Mapping[str, object], measurements: list[str]) -> str:
    """A feature with places for its numbers: filling one in is far quicker than encoding each tile."""
    feature = {
        "type": "Feature",
        "geometry": {"type": "Polygon", "coordinates": [[["%d", "%d"]] * 5]},
        "properties": {
            "objectType": "tile",
            "classification": classification,
            "measurements": dict.fromkeys(measurements, "%.6g"),
        },
    }
    return json.dumps(feature, separators=(",", ":")).replace('"%d"', "%d").replace('"%.6g"', "%.6g")
