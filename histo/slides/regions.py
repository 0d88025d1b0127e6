"""Annotated regions from QuPath's GeoJSON."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from xopen import xopen

from labels.core.errors import InputError

EXPORT = "In QuPath, choose File > Export objects as GeoJSON."
SUBPIXEL_BITS = 4
MAX_BYTES = 128 << 20


@dataclass(frozen=True)
class Region:
    """One polygon in level-0 pixels: its outline, then any holes."""

    name: str | None
    """QuPath's classification, if it has one."""
    rings: list[NDArray[np.float64]]


def read_regions(path: str | Path, bounds: tuple[int, int] = (0, 0)) -> list[Region]:
    """Read the annotations that enclose an area; cells, points and lines are left out.

    QuPath measures from the corner of the scanned area, so the slide's `bounds` are added.
    """
    try:
        with xopen(path, "rb", threads=0) as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            problem = f"it holds over {MAX_BYTES >> 20} MB of GeoJSON"
            raise InputError(path, problem=problem, fix="Export the annotations without their cells.")
        document = json.loads(content)
        is_list = isinstance(document, list)
        features = document if is_list else document.get("features", [document])
        return [region for feature in features for region in _regions(feature, bounds)]
    except json.JSONDecodeError as error:
        problem = f"it is not JSON ({error.msg})"
        raise InputError(path, line=error.lineno, problem=problem, fix=EXPORT) from None
    except (AttributeError, KeyError, TypeError, ValueError, RecursionError, EOFError, OSError) as error:
        raise InputError(path, problem=f"it is not GeoJSON ({error!r})", fix=EXPORT) from None


def _regions(feature: dict[str, Any], bounds: tuple[int, int]) -> list[Region]:
    properties = feature.get("properties") or {}
    if properties.get("objectType", properties.get("object_type")) in ("detection", "cell"):
        return []
    classification = properties.get("classification")
    name = classification.get("name") if isinstance(classification, dict) else classification
    return [
        Region(name, [_ring(points) + bounds for points in polygon])
        for polygon in _polygons(feature.get("geometry", feature))
        if polygon
    ]


def _ring(points: Any) -> NDArray[np.float64]:
    ring = np.array([(point[0], point[1]) for point in points if len(point) > 1], np.float64)
    if len(ring) < 3 or not np.isfinite(ring).all():
        raise ValueError("an outline needs three points")
    return ring


def _polygons(geometry: dict[str, Any] | None) -> list[Any]:
    if geometry is None:
        return []
    if geometry["type"] == "GeometryCollection":
        return [polygon for part in geometry["geometries"] for polygon in _polygons(part)]
    if geometry["type"] == "MultiPolygon":
        return list(geometry["coordinates"])
    return [geometry["coordinates"]] if geometry["type"] == "Polygon" else []


def region_share(
    regions: Iterable[Region], shape: tuple[int, int], size_level0: int, samples: int = 8
) -> NDArray[np.float32]:
    """The share of each cell of a (rows, columns) tile grid that lies inside any region."""
    rows, columns = shape
    inside = np.zeros((rows * samples, columns * samples), np.uint8)
    for region in regions:
        # OpenCV puts whole coordinates at pixel centres.
        rings = [(r * samples / size_level0 - 0.5) * 2**SUBPIXEL_BITS for r in region.rings]
        outlines = [ring.clip(-(2**30), 2**30).round().astype(np.int32) for ring in rings]
        cv2.fillPoly(inside, outlines, (1,), shift=SUBPIXEL_BITS)
    return inside.reshape(rows, samples, columns, samples).mean((1, 3), dtype=np.float32)
